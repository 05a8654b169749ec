#include "onyx/dense/range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fibril::onyx::dense {

Range range_of(DType dtype) {
  if (dtype == DType::Bool) {
    return {0, 1};
  }
  const double values = std::ldexp(1.0, 8 * static_cast<int>(size_of(dtype)));
  return kind_of(dtype) == DTypeKind::Unsigned ? Range{0, values - 1}
                                               : Range{-values / 2, values / 2 - 1};
}

bool is_inside(const Range& range, DType dtype) {
  constexpr Range kExact{-0x1p52, 0x1p52};
  return range_of(dtype).holds(range) && kExact.holds(range);
}

Range hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Range operator+(const Range& a, const Range& b) {
  return {a.low + b.low, a.high + b.high};
}

Range operator-(const Range& a) {
  return {-a.high, -a.low};
}

Range operator*(const Range& a, const Range& b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Range floor_divide(const Range& a, double divisor) {
  return {std::floor(a.low / divisor), std::floor(a.high / divisor)};
}

bool sign_for(const Range& range, std::string_view use) {
  if (!fits_words(range)) {
    throw TooWide(ErrorKind::Value,
                  fmt::format("{} may be anything from {:.0f} to {:.0f}, and a PE holds 16 bits; "
                              "cast to int16 or uint16 where wrapping is meant",
                              use, range.low + 0.0, range.high + 0.0));
  }
  return kSignedWords.holds(range);
}

}  // namespace fibril::onyx::dense
