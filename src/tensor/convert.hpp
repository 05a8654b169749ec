#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// `tensor` in `format`, with every stored entry still stored, those equal to the fill too.
Tensor convert(const Tensor& tensor, const Format& format);

/// Whether both have the first two modes as CSR or CSC, and any others in the same dense levels.
bool is_transpose(const Format& from, const Format& to);

/// `tensor` with bounds and coordinates of the given types in every compressed level.
Tensor with_index_dtypes(const Tensor& tensor, std::span<const DType> bounds,
                         std::span<const DType> coordinates);

}  // namespace fibril
