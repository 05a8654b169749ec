#include "base/fail.hpp"
#include "cuda/check.hpp"

namespace fibril::cuda {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorKind::Os,
       "this build of Fibril has no CUDA back end; build it again with a working nvcc on PATH, and "
       "FIBRIL_CUDA on");
}

}  // namespace

bool is_built() {
  return false;
}

int device_count() {
  return 0;
}

void cumsum(const Array& x, const Array& out, Stream /*stream*/) {
  check_scan(x, out);
  refuse();
}

void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta,
            Stream /*stream*/) {
  check_product(as, bs, c, alpha, beta);
  refuse();
}

void synchronize(int /*device*/, Stream /*stream*/) {
  refuse();
}

}  // namespace fibril::cuda
