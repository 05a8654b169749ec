#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

/// With null `scratch`, it only sets `bytes`. For `float` and `int`.
template <class T>
cudaError_t cub_scan(void* scratch, std::size_t& bytes, const T* x, T* out, int count);
