#include "cuda/kernels.hpp"

#include <limits>

#include "cuda/gpu_thread.cuh"
#include "cuda/product_kernel.hpp"
#include "cuda/scan_kernel.hpp"

namespace fibril::cuda {
namespace {

/// Caps the registers, so that one block can compute while another waits for memory.
constexpr int kLeastResidentBlocks = 2;

template <class Kernel, class... Arguments>
__global__ void __launch_bounds__(Kernel::kThreads, kLeastResidentBlocks)
    entry(Arguments... arguments) {
  __shared__ typename Kernel::Shared shared;
  GpuThread thread;
  Kernel::run(thread, shared, arguments...);
}

template <class Kernel, class Job, class... Others>
cudaError_t launch(cudaStream_t stream, Job job, Others... others) {
  const std::int64_t blocks = Kernel::blocks_for(job);
  if (blocks > std::numeric_limits<int>::max()) {
    return cudaErrorInvalidConfiguration;
  }
  void* arguments[] = {&job, &others...};
  return cudaLaunchKernel(entry<Kernel, Job, Others...>, static_cast<unsigned>(blocks),
                          Kernel::kThreads, arguments, 0, stream);
}

template <class Split>
cudaError_t scan_as(const ScanJob& job, std::uint64_t* board, cudaStream_t stream) {
  return launch<ScanKernel<Split>>(stream, job, Board{board, ScanKernel<Split>::blocks_for(job)});
}

template <class Half, bool IsDeep>
cudaError_t product_in_tiles(const ProductJob& job, int multiprocessors, cudaStream_t stream) {
  using Large = ProductKernel<Half, kLargeTile, IsDeep>;
  const bool fills_large =
      job.m > kSmallTile && job.n > kSmallTile && Large::blocks_for(job) >= multiprocessors;
  return fills_large ? launch<Large>(stream, job)
                     : launch<ProductKernel<Half, kSmallTile, IsDeep>>(stream, job);
}

template <class Half>
cudaError_t product_as(const ProductJob& job, int multiprocessors, cudaStream_t stream) {
  return is_deep(job) ? product_in_tiles<Half, true>(job, multiprocessors, stream)
                      : product_in_tiles<Half, false>(job, multiprocessors, stream);
}

}  // namespace

cudaError_t launch_scan(const ScanJob& job, std::uint64_t* board, cudaStream_t stream) {
  return job.is_integer ? scan_as<IntegerSplit>(job, board, stream)
                        : scan_as<FloatSplit>(job, board, stream);
}

cudaError_t launch_product(const ProductJob& job, int multiprocessors, cudaStream_t stream) {
  return job.is_bfloat16 ? product_as<BFloat16>(job, multiprocessors, stream)
                         : product_as<Float16>(job, multiprocessors, stream);
}

}  // namespace fibril::cuda
