// How a sum in float32 stays accurate at any length: it is cut into blocks, whose totals are
// carried in a wider type. Each addition loses at most 2^-24 of the terms' magnitudes.

#pragma once

#include <cstdint>

#include "base/op.hpp"

namespace fibril {

/// The most terms that one float32 total takes. Two such sums, one inside the other, and a tree
/// over their lanes stay within the language's 1e-5.
inline constexpr std::int64_t kTermsPerBlock = 64;

/// The same for a matrix product, whose bound is 1e-4.
inline constexpr std::int64_t kTermsPerProduct = 1536;

/// Whether a long reduction by `op` needs such blocks.
inline bool drifts(Op op, DType dtype) {
  return op == Op::Add && real_part_of(dtype) == DType::Float32;
}

/// float32 is carried in float64, complex64 in complex128, and int32 in int64.
inline DType carried_type(DType dtype) {
  return promote(dtype, is_integer(dtype) ? DType::Int64 : DType::Float64);
}

}  // namespace fibril
