#include "base/half.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fibril {
namespace {

constexpr int kSignBit = 0x8000;

struct Layout {
  int fraction_bits;
  int least_exponent;  // of the normal numbers
  int infinity;
};

Layout layout_of(DType dtype) {
  return dtype == DType::Float16 ? Layout{10, -14, 0x7c00} : Layout{7, -126, 0x7f80};
}

int encode_magnitude(const Layout& layout, double magnitude) {
  if (std::isnan(magnitude)) {
    return layout.infinity | (1 << (layout.fraction_bits - 1));
  }
  if (std::isinf(magnitude)) {
    return layout.infinity;
  }
  const int exponent = std::max(std::ilogb(magnitude), layout.least_exponent);
  const double units = std::nearbyint(std::ldexp(magnitude, layout.fraction_bits - exponent));
  // The leading one of a normal number carries into the exponent field.
  const int bits =
      ((exponent - layout.least_exponent) << layout.fraction_bits) + static_cast<int>(units);
  return std::min(bits, layout.infinity);
}

double decode_magnitude(const Layout& layout, int bits) {
  if (bits >= layout.infinity) {
    return bits == layout.infinity ? std::numeric_limits<double>::infinity()
                                   : std::numeric_limits<double>::quiet_NaN();
  }
  const int steps = std::max((bits >> layout.fraction_bits) - 1, 0);
  const int units = bits - (steps << layout.fraction_bits);
  return std::ldexp(units, layout.least_exponent + steps - layout.fraction_bits);
}

}  // namespace

std::uint16_t encode_half(DType dtype, double value) {
  const int sign = std::signbit(value) ? kSignBit : 0;
  return static_cast<std::uint16_t>(sign | encode_magnitude(layout_of(dtype), std::fabs(value)));
}

double decode_half(DType dtype, std::uint16_t bits) {
  const double magnitude = decode_magnitude(layout_of(dtype), bits & ~kSignBit);
  return (bits & kSignBit) != 0 ? -magnitude : magnitude;
}

}  // namespace fibril
