// Tests the CUDA kernels, and times them against CUB, cuBLAS and a copy. A ratio above 1 means that
// Fibril is faster.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdio>

#include "fibril/cuda.hpp"
#include "harness.hpp"

int main(int count, char** arguments) try {
  testing::InitGoogleTest(&count, arguments);
  // Says what is missing, if anything is.
  fibril::cuda::synchronize(0);
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, 0));
  fmt::print("{}, compute capability {}.{}, CUDA {}.{}\n", properties.name, properties.major,
             properties.minor, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  if (RUN_ALL_TESTS() != 0) {
    return 1;
  }
  time_scans();
  time_products();
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
