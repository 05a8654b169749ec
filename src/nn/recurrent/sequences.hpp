// Views of dense tensors whose first mode counts steps, or cells.

#pragma once

#include "tensor/views.hpp"

namespace fibril::nn::recurrent {

/// The values from one coordinate of a mode on.
Buffer values_from(const Tensor& tensor, std::int64_t coordinate, int mode);

/// With the first mode backwards. It must not be empty.
Tensor reversed(const Tensor& tensor);

/// A sequence of (T, N, C) as a matrix of (T * N, C). It is copied only if it must be.
Tensor as_matrix(const Tensor& sequence);

Tensor zeros(DType dtype, const Shape& shape);

}  // namespace fibril::nn::recurrent
