#pragma once

#include "fibril/tensor.hpp"

namespace fibril::scan {

/// h[t] = a[t] @ h[t-1] + b[t]. All are of one type: (..., T, d, d), (..., T, d) and (..., d). They
/// are contiguous, but that `a` may repeat its matrices.
void run_matrix_recurrence(const Tensor& a, const Tensor& b, const Tensor& initial,
                           const Tensor& h);

}  // namespace fibril::scan
