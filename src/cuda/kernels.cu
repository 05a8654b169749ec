#include "cuda/kernels.hpp"

#include <limits>

#include "cuda/gpu_thread.cuh"
#include "cuda/product_kernel.hpp"
#include "cuda/scan_kernel.hpp"

namespace fibril::cuda {
namespace {

template <class Kernel, class... Arguments>
__global__ void __launch_bounds__(Kernel::kThreads, Kernel::kResidentBlocks)
    entry(Arguments... arguments) {
  extern __shared__ uint4 memory[];
  GpuThread thread;
  Kernel::run(thread, *reinterpret_cast<typename Kernel::Shared*>(memory), arguments...);
}

template <class Kernel, class Job, class... Others>
cudaError_t launch(cudaStream_t stream, Job job, Others... others) {
  const std::int64_t blocks = Kernel::blocks_for(job);
  if (blocks > std::numeric_limits<int>::max()) {
    return cudaErrorInvalidConfiguration;
  }
  constexpr int kBytes = sizeof(typename Kernel::Shared);
  constexpr int kBytesUnasked = 48 * 1024;
  const auto function = entry<Kernel, Job, Others...>;
  const cudaError_t status =
      kBytes <= kBytesUnasked
          ? cudaSuccess
          : cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  void* arguments[] = {&job, &others...};
  return status != cudaSuccess ? status
                               : cudaLaunchKernel(function, static_cast<unsigned>(blocks),
                                                  Kernel::kThreads, arguments, kBytes, stream);
}

template <class Split>
cudaError_t scan_as(const ScanJob& job, std::uint64_t* board, cudaStream_t stream) {
  return launch<ScanKernel<Split>>(stream, job, Board{board, ScanKernel<Split>::blocks_for(job)});
}

}  // namespace

cudaError_t launch_scan(const ScanJob& job, std::uint64_t* board, cudaStream_t stream) {
  return job.is_integer ? scan_as<IntegerSplit>(job, board, stream)
                        : scan_as<FloatSplit>(job, board, stream);
}

cudaError_t launch_product(const ProductJob& job, int multiprocessors, cudaStream_t stream) {
  const auto start = [&]<class Kernel>(Kernel) { return launch<Kernel>(stream, job); };
  return job.is_bfloat16 ? with_product_kernel<BFloat16>(job, multiprocessors, start)
                         : with_product_kernel<Float16>(job, multiprocessors, start);
}

}  // namespace fibril::cuda
