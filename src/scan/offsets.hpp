#pragma once

// The integer scan that turns counts into positions.

#include <cstdint>
#include <span>

namespace fibril::scan {

/// Writes to `sums[k]` the sum of `counts` before k, and returns the sum of them all. Sums wrap.
/// The two may be one array. Long arrays are split over threads.
std::int64_t exclusive_sum(std::span<const std::int32_t> counts, std::span<std::int32_t> sums);
std::int64_t exclusive_sum(std::span<const std::int32_t> counts, std::span<std::int64_t> sums);
std::int64_t exclusive_sum(std::span<const std::int64_t> counts, std::span<std::int64_t> sums);

}  // namespace fibril::scan
