// Where a sum of integers needs fewer than 64 bits.

#pragma once

#include <span>

#include "lang/expr.hpp"

namespace fibril::lang {

/// Whether at least two of these checked factors are 8-bit integers, and none is wider.
bool is_product_of_bytes(std::span<const Expr> factors);

/// Whether the product of such `factors` fits in int32 when it is summed over `indices`, whatever
/// their values.
bool always_fits_int32(std::span<const int> indices, std::span<const Expr> factors,
                       std::span<const std::int64_t> extents);

/// `expr` as a `dtype`. The low bits of a sum depend only on those of its terms, so a cast to a
/// narrower integer goes inside, where it narrows the lanes.
Expr cast_through_sums(const Expr& expr, DType dtype);

}  // namespace fibril::lang
