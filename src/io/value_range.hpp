// Whether a file's values survive in the type that they are read as.

#pragma once

#include <cmath>
#include <exception>
#include <optional>
#include <string_view>

#include "fibril/tensor.hpp"
#include "io/streams/input.hpp"

namespace fibril::io {

/// The type to parse text as, for a result of type `wanted`. A float64 does not hold every integer.
DType parsed_dtype(std::optional<DType> wanted);

/// Thrown by an integer that float64 would round, where nothing names a type.
struct RoundedInteger : std::exception {
  explicit RoundedInteger(const char* place) : at(place) {}
  const char* at;
};

/// The values of a type: exactly for integers, and up to rounding for floats. Any value has a
/// truth, so bool takes them all.
class ValueRange {
 public:
  /// Without a type, the values that a float64 holds as they are written.
  explicit ValueRange(std::optional<DType> dtype);

  template <class Number>
  [[nodiscard]] bool holds(Number value) const {
    return surely_holds(value) || holds_rare(value);
  }

  /// Refuses `word` of `input`, which was parsed as `value`, if it is out of range.
  template <class Number>
  void check(const Input& input, std::string_view word, Number value) const {
    if (!surely_holds(value)) [[unlikely]] {
      check_rare(input, word, value);
    }
  }

 private:
  template <class Number>
  [[nodiscard]] bool surely_holds(Number value) const {
    const auto real = static_cast<double>(value);
    if (std::is_floating_point_v<Number> && std::abs(real) < any_real_below_) {
      return true;
    }
    return real > below_ && real < above_ &&
           (std::is_integral_v<Number> || real == std::trunc(real));
  }

  [[nodiscard]] bool holds_rare(const Scalar& value) const;
  void check_rare(const Input& input, std::string_view word, const Scalar& value) const;

  std::optional<DType> dtype_;
  double above_;  // the whole numbers between these two are held
  double below_;
  double any_real_below_;  // and so is any number of a smaller size than this
};

/// Refuses `tensor` if a value or its fill is out of the range of `dtype`. Its values are
/// contiguous.
void check_values_fit(const Tensor& tensor, DType dtype);

}  // namespace fibril::io
