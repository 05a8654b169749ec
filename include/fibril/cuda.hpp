#pragma once

// Tensor-core kernels for NVIDIA GPUs of compute capability 8.0 and up. Every build has these
// functions: they refuse where the back end was left out, or there is no GPU. They queue their work
// on a stream and return, so the arrays must live until that work is done.

#include <cstdint>
#include <vector>

#include "fibril/dtype.hpp"
#include "fibril/error.hpp"

namespace fibril::cuda {

/// A view of the caller's device memory.
struct Array {
  void* data = nullptr;
  DType dtype = DType::Float32;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;  ///< in items; none means row-major
  int device = 0;
};

/// A `cudaStream_t`. Null is the legacy default stream.
using Stream = void*;

/// Whether this build has the kernels. Does not start CUDA.
FIBRIL_API bool is_built();

/// How many GPUs CUDA finds: 0 without the kernels or a driver.
FIBRIL_API int device_count();

/// The inclusive prefix sums of a contiguous float32 or int32 vector. `out` may be `x` itself.
FIBRIL_API void cumsum(const Array& x, const Array& out, Stream stream = nullptr);

/// C = beta * C + alpha * sum_i A_i * B_i. `as` and `bs` are matrices or stacks of them, both
/// float16 or both bfloat16, and `c` is float32. With `beta` 0, `c` is not read.
FIBRIL_API void brgemm(const Array& as, const Array& bs, const Array& c, float alpha = 1,
                       float beta = 0, Stream stream = nullptr);

/// Waits for the work queued on a stream.
FIBRIL_API void synchronize(int device, Stream stream = nullptr);

}  // namespace fibril::cuda
