#include "fibril/cuda.hpp"

#include "cuda/check.hpp"
#include "cuda/runtime.hpp"

namespace fibril::cuda {

bool is_built() {
  return runtime::is_built();
}

int device_count() {
  return runtime::device_count();
}

void cumsum(const Array& x, const Array& out, Stream stream) {
  runtime::run(check_scan(x, out), x.device, stream);
}

void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta,
            Stream stream) {
  runtime::run(check_product(as, bs, c, alpha, beta), c.device, stream);
}

void synchronize(int device, Stream stream) {
  runtime::synchronize(device, stream);
}

}  // namespace fibril::cuda
