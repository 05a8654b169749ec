#pragma once

#include <span>

#include "base/op.hpp"

namespace fibril::cpu {

/// Combines the `count` values of each later array into the first, in order.
void combine_partials(Op op, DType dtype, std::span<std::byte* const> partials, std::int64_t count);

/// Rounds `count` totals to `dtype`, float32 or complex64, from the type that carries it.
void round_totals(DType dtype, const std::byte* totals, std::byte* values, std::int64_t count);

}  // namespace fibril::cpu
