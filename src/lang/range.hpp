#pragma once

// Bounds on integer values. They prove that lookups and divisions cannot fail, that narrower
// lanes give the same result, and that a mask is closed over a whole tile.

#include <compare>
#include <optional>
#include <span>

#include "base/op.hpp"

namespace fibril::lang {

/// Both ends are included. That of a float says nothing.
struct Range {
  __int128 low = 0;
  __int128 high = 0;

  [[nodiscard]] bool is_within(const Range& other) const {
    return low >= other.low && high <= other.high;
  }
  auto operator<=>(const Range&) const = default;
};

/// All that `dtype` holds.
Range range_of(DType dtype);

Range range_of(const Scalar& value);

/// The least range that holds both.
Range unite(const Range& a, const Range& b);

/// Of `op` on integers that fit int64, before it wraps, if that is known. A unary `op` ignores `b`.
std::optional<Range> exact_range(Op op, const Range& a, const Range& b);

/// Of `op` on integers, with a result of type `dtype` that may wrap.
Range range_of(Op op, DType dtype, std::span<const Range> operands);

}  // namespace fibril::lang
