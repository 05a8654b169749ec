// The 8-bit floats of safetensors, and the scales that models keep beside them.

#pragma once

#include <string_view>

#include "fibril/tensor.hpp"

namespace fibril::io {

/// `type` is as safetensors names it.
bool is_float8(std::string_view type);

/// Exactly: as float16, or as float32 for `F8_E8M0`, which is a power of two.
Tensor widen_float8(std::string_view bytes, const Shape& shape, std::string_view type);

/// `values` times `scale`, as float32. The scale is one number, or one for each row or block.
Tensor apply_scale(const Tensor& values, const Tensor& scale, std::string_view scale_name);

}  // namespace fibril::io
