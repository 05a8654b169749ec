#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// `tensor` in `format`, with every stored entry still stored, those equal to the fill too.
Tensor convert(const Tensor& tensor, const Format& format);

/// `tensor` with bounds and coordinates of the given types in every compressed level.
Tensor with_index_dtypes(const Tensor& tensor, std::span<const DType> bounds,
                         std::span<const DType> coordinates);

}  // namespace fibril
