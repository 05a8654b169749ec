#include <cuda_runtime_api.h>

#include "cuda/device.hpp"

namespace fibril::cuda::device {

std::shared_ptr<void> allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocManaged(&memory, std::max<std::size_t>(bytes, 1));
  if (status != cudaSuccess) {
    throw Error(ErrorKind::Os, cudaGetErrorString(status));
  }
  return {memory, cudaFree};
}

void cumsum(const Array& x, const Array& out) {
  cuda::cumsum(x, out);
  synchronize(out.device);
}

void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta) {
  cuda::brgemm(as, bs, c, alpha, beta);
  synchronize(c.device);
}

bool is_gpu() {
  return true;
}

}  // namespace fibril::cuda::device
