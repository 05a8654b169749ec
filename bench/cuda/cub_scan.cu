#include "cub_scan.hpp"

#include <cub/device/device_scan.cuh>

template <class T>
cudaError_t cub_scan(void* scratch, std::size_t& bytes, const T* x, T* out, int count) {
  return cub::DeviceScan::InclusiveSum(scratch, bytes, x, out, count);
}

template cudaError_t cub_scan(void*, std::size_t&, const float*, float*, int);
template cudaError_t cub_scan(void*, std::size_t&, const int*, int*, int);
