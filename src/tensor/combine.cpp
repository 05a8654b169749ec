#include "tensor/combine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace fibril {
namespace {

/// In the order of `Duplicates`.
constexpr std::array<std::string_view, 6> kRuleNames{"sum",   "min",  "max",
                                                     "first", "last", "refuse"};

/// Holds any sum of 64-bit integers that memory can list.
__extension__ using WideInteger = __int128;

/// The values that are listed at one place.
struct Listed {
  DType dtype;
  const std::byte* first;
  std::int64_t count;
  FunctionRef<Shape()> coordinates;
  bool overflows;

  Scalar operator[](std::int64_t at) const {
    return Scalar::load(dtype, first + at * size_of(dtype));
  }

  [[noreturn]] void refuse(std::string_view rest) const {
    fail(ErrorKind::Value, "the entry at ({}), counting from 0, is listed {} times{}",
         join(coordinates(), ", ", [](std::int64_t at) { return std::to_string(at); }), count,
         rest);
  }

  [[noreturn]] void refuse_sum(const std::string& sum) const {
    refuse(
        fmt::format(", and the sum {} does not fit in {}; give a wider type", sum, name_of(dtype)));
  }
};

WideInteger widened(const Scalar& integer) {
  const std::int64_t bits = integer.as_integer();
  return integer.dtype() == DType::UInt64 ? WideInteger{static_cast<std::uint64_t>(bits)} : bits;
}

Scalar sum_integers(const Listed& values) {
  WideInteger total = 0;
  for (std::int64_t at = 0; at < values.count; ++at) {
    total += widened(values[at]);
  }
  const Scalar sum = Scalar(static_cast<std::int64_t>(total)).cast(values.dtype);
  if (!values.overflows && values.dtype != DType::Bool && widened(sum) != total) {
    values.refuse_sum(fmt::format("{}", total));
  }
  return sum;
}

Scalar sum_floats(const Listed& values) {
  if (values.dtype == DType::Float64) {
    const auto* first = reinterpret_cast<const double*>(values.first);
    return std::accumulate(first + 1, first + values.count, *first);
  }
  std::complex<double> total = values[0].as_complex();
  for (std::int64_t at = 1; at < values.count; ++at) {
    total += values[at].as_complex();
  }
  const Scalar sum = is_complex(values.dtype) ? Scalar(total) : Scalar(total.real());
  if (!values.overflows && !sum.fits(values.dtype)) {
    values.refuse_sum(sum.to_string());
  }
  return sum.cast(values.dtype);
}

/// A NaN wins, as in NumPy.
Scalar extreme_of(const Listed& values, bool wants_least) {
  if (is_complex(values.dtype)) {
    values.refuse(
        ", and complex values have no order; set the option duplicates to sum, first or "
        "last");
  }
  const auto is_below = [](const Scalar& a, const Scalar& b) {
    return is_inexact(a.dtype()) ? a.as_real() < b.as_real() : widened(a) < widened(b);
  };
  Scalar best = values[0];
  for (std::int64_t at = 1; at < values.count; ++at) {
    const Scalar own = values[at];
    if (std::isnan(own.as_real()) || (wants_least ? is_below(own, best) : is_below(best, own))) {
      best = own;
    }
  }
  return best;
}

}  // namespace

Duplicates parse_duplicates(std::string_view name) {
  const auto* const found = std::ranges::find(kRuleNames, name);
  if (found == kRuleNames.end()) {
    fail(ErrorKind::Value, "unknown rule for duplicates '{}'; choose from: {}", name,
         join(kRuleNames, ", "));
  }
  return static_cast<Duplicates>(found - kRuleNames.begin());
}

Scalar combine_values(Merge merge, DType dtype, const void* first, std::int64_t count,
                      FunctionRef<Shape()> coordinates) {
  const Listed values{dtype, static_cast<const std::byte*>(first), count, coordinates,
                      merge.overflows};
  switch (merge.rule) {
    case Duplicates::Sum: return is_inexact(dtype) ? sum_floats(values) : sum_integers(values);
    case Duplicates::Min:
    case Duplicates::Max: return extreme_of(values, merge.rule == Duplicates::Min);
    case Duplicates::First: return values[0];
    case Duplicates::Last: return values[count - 1];
    default:
      values.refuse(
          "; set the option duplicates to min, max, first, last or sum, to say which "
          "value it takes");
  }
}

}  // namespace fibril
