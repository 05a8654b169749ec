#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace fibril {

inline constexpr std::int64_t kMaxInt32 = std::numeric_limits<std::int32_t>::max();
inline constexpr std::int64_t kMaxInt64 = std::numeric_limits<std::int64_t>::max();

constexpr std::int64_t ceil_divide(std::int64_t count, std::int64_t divisor) {
  return count / divisor + (count % divisor > 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return ceil_divide(count, multiple) * multiple;
}

/// Division that rounds down, as Python's `//`.
template <class Integer>
constexpr Integer floor_divide(Integer a, Integer b) {
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (rounded_up ? 1 : 0);
}

/// The product of two counts, or the largest int64 if it is more.
constexpr std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMaxInt64 : product;
}

constexpr std::int64_t saturating_product(std::span<const std::int64_t> counts) {
  std::int64_t product = 1;
  for (const std::int64_t count : counts) {
    product = saturating_multiply(product, count);
  }
  return product;
}

/// Where part `part` of `parts` nearly equal parts of `total` starts.
constexpr std::int64_t share_start(std::int64_t total, std::int64_t part, std::int64_t parts) {
  return total / parts * part + total % parts * part / parts;
}

}  // namespace fibril
