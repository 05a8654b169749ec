#pragma once

// From the caller's arrays to a job, or a refusal. None of this needs CUDA.

#include "cuda/jobs.hpp"
#include "fibril/cuda.hpp"

namespace fibril::cuda {

ScanJob check_scan(const Array& x, const Array& out);

/// The job's count is 0 if k is.
ProductJob check_product(const Array& as, const Array& bs, const Array& c, float alpha, float beta);

}  // namespace fibril::cuda
