#pragma once

#include <cstdint>

#include "fibril/dtype.hpp"

namespace fibril {

/// The bits of the float16 or bfloat16 nearest to `value`, ties to even.
std::uint16_t encode_half(DType dtype, double value);

double decode_half(DType dtype, std::uint16_t bits);

constexpr bool is_half(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}

}  // namespace fibril
