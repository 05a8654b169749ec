// <fibril/cuda.hpp> on CUDA's runtime. A build without nvcc has absent.cpp instead.

#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <memory>
#include <mutex>

#include "base/fail.hpp"
#include "cuda/check.hpp"
#include "cuda/kernels.hpp"
#include "cuda/scan_kernel.hpp"

namespace fibril::cuda {
namespace {

constexpr int kLeastCapability = 8;

void require(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess) {
    fail(status == cudaErrorMemoryAllocation ? ErrorKind::Memory : ErrorKind::Os,
         "CUDA could not {}: {}", action, cudaGetErrorString(status));
  }
}

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  require(cudaDeviceGetAttribute(&value, which, device), "describe the GPU");
  return value;
}

void require_gpu(int device) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    fail(ErrorKind::Os,
         "there is no GPU to use: it takes an NVIDIA GPU and a driver for CUDA {} ({})",
         CUDART_VERSION / 1000, cudaGetErrorName(status));
  }
  if (device >= count || device < 0) {
    fail(ErrorKind::Value, "there is no GPU {}: CUDA finds {}", device, count);
  }
  if (const int major = attribute(cudaDevAttrComputeCapabilityMajor, device);
      major < kLeastCapability) {
    fail(ErrorKind::Os, "GPU {} has compute capability {}.x, and the kernels need {}.0 or later",
         device, major, kLeastCapability);
  }
}

/// A function of the driver, which the runtime has loaded by now.
template <class Function>
Function* driver_function(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) {
    fail(ErrorKind::Os, "CUDA's driver has no {}", name);
  }
  return reinterpret_cast<Function*>(function);
}

/// Other libraries share the thread's current context, so it is put back, even if there was none.
/// `cudaSetDevice` cannot do that: on a GPU that has no context it makes one, which takes memory.
class CurrentDevice {
 public:
  explicit CurrentDevice(int device) {
    require_gpu(device);
    static auto* const get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static auto* const set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    set_context_ = set;
    if (get(&previous_) != CUDA_SUCCESS) {
      fail(ErrorKind::Os, "CUDA could not tell the current context");
    }
    require(cudaSetDevice(device), "select the GPU");
    CUcontext own = nullptr;
    has_changed_ = get(&own) != CUDA_SUCCESS || own != previous_;
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (has_changed_) {
      set_context_(previous_);
    }
  }

 private:
  decltype(&cuCtxSetCurrent) set_context_ = nullptr;
  CUcontext previous_ = nullptr;
  bool has_changed_ = false;
};

/// A kernel's fault would ruin the context for the whole process.
void require_on(int device, const void* data, std::string_view name) {
  cudaPointerAttributes found{};
  require(cudaPointerGetAttributes(&found, data), "locate an array");
  if (found.type != cudaMemoryTypeManaged &&
      (found.type != cudaMemoryTypeDevice || found.device != device)) {
    fail(ErrorKind::Value, "{} is not in the memory of GPU {}", name, device);
  }
}

/// The default pool gives its memory back at every synchronisation, and is not ours to change.
cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::scoped_lock lock(mutex);
  if (!pools.contains(device)) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    cudaMemPool_t pool = nullptr;
    require(cudaMemPoolCreate(&pool, &properties), "make a memory pool");
    pools[device] = pool;
    std::uint64_t kept = UINT64_MAX;
    require(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
            "set up a memory pool");
  }
  return pools[device];
}

}  // namespace

bool is_built() {
  return true;
}

int device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

void cumsum(const Array& x, const Array& out, Stream stream) {
  const ScanJob job = check_scan(x, out);
  const int device = out.device;
  const CurrentDevice current(device);
  if (job.count == 0) {
    return;
  }
  require_on(device, job.x, "cuda.cumsum: x");
  require_on(device, job.out, "cuda.cumsum: out");

  static_assert(ScanKernel<FloatSplit>::kTileItems == ScanKernel<IntegerSplit>::kTileItems);
  const std::size_t bytes =
      sizeof(std::uint64_t) * Board::words_for(ScanKernel<FloatSplit>::blocks_for(job));
  auto* const queue = static_cast<cudaStream_t>(stream);
  void* board = nullptr;
  require(cudaMallocFromPoolAsync(&board, bytes, pool_of(device), queue),
          "allocate scratch memory");
  const auto release = [queue](void* memory) { cudaFreeAsync(memory, queue); };
  const std::unique_ptr<void, decltype(release)> owner(board, release);
  require(cudaMemsetAsync(board, 0, bytes, queue), "clear scratch memory");
  require(launch_scan(job, static_cast<std::uint64_t*>(board), queue), "start the scan");
}

void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta,
            Stream stream) {
  const ProductJob job = check_product(as, bs, c, alpha, beta);
  const int device = c.device;
  const CurrentDevice current(device);
  if (job.m == 0 || job.n == 0) {
    return;
  }
  if (job.count > 0) {
    require_on(device, job.as.data, "cuda.brgemm: As");
    require_on(device, job.bs.data, "cuda.brgemm: Bs");
  }
  require_on(device, job.c.data, "cuda.brgemm: C");
  require(launch_product(job, attribute(cudaDevAttrMultiProcessorCount, device),
                         static_cast<cudaStream_t>(stream)),
          "start the product");
}

void synchronize(int device, Stream stream) {
  const CurrentDevice current(device);
  require(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "finish the stream's work");
}

}  // namespace fibril::cuda
