#pragma once

// The launches, which are all that nvcc compiles. Jobs must not be empty.

#include <cuda_runtime_api.h>

#include "cuda/jobs.hpp"

namespace fibril::cuda {

/// `board` is zeroed, and has `Board::words_for` the job's tiles.
cudaError_t launch_scan(const ScanJob& job, std::uint64_t* board, cudaStream_t stream);

cudaError_t launch_product(const ProductJob& job, int multiprocessors, cudaStream_t stream);

}  // namespace fibril::cuda
