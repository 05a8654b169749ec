#pragma once

// All that needs CUDA's runtime: runtime.cpp, or absent.cpp in a build without nvcc.

#include "cuda/jobs.hpp"

namespace fibril::cuda::runtime {

bool is_built();
int device_count();
void run(const ScanJob& job, int device, void* stream);
void run(const ProductJob& job, int device, void* stream);
void synchronize(int device, void* stream);

}  // namespace fibril::cuda::runtime
