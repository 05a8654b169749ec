// Views of dense tensors whose first mode counts steps, or cells.

#pragma once

#include "tensor/views.hpp"

namespace fibril::nn::recurrent {

/// With the first mode backwards. It must not be empty.
Tensor reversed(const Tensor& tensor);

/// A sequence of (T, N, C) as a matrix of (T * N, C). It is copied only if it must be.
Tensor as_matrix(const Tensor& sequence);

Tensor zeros(DType dtype, const Shape& shape);

}  // namespace fibril::nn::recurrent
