#pragma once

// Results that go to a tensor of the caller's.

#include <string_view>

#include "fibril/tensor.hpp"

namespace fibril::cpu {

/// Refuses an `out` that cannot take a result of this shape and type.
void check_out(const Tensor& out, std::string_view name, const Shape& shape, DType dtype);

/// Copies `result` to `out`, unless it is there already. A sparse `out` must have its entries.
void copy_to_out(const Tensor& result, const Tensor& out, std::string_view name);

}  // namespace fibril::cpu
