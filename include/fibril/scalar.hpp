#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>

#include "fibril/dtype.hpp"

namespace fibril {

/// One number of any dtype.
class FIBRIL_API Scalar {
 public:
  Scalar() = default;

  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : dtype_(dtype_of<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      number_ = value;
    } else {
      integer_ = static_cast<std::int64_t>(+value);
    }
  }

  template <class T>
  Scalar(std::complex<T> value) : dtype_(dtype_of<std::complex<T>>()), number_(value) {}

  static Scalar load(DType dtype, const void* address);
  void store(void* address) const;

  /// Integers wrap, floats round to nearest, and a float saturates in an integer (NaN gives 0).
  [[nodiscard]] Scalar cast(DType dtype) const;

  /// Whether `dtype` holds this value: exactly for integers, and up to rounding for floats.
  [[nodiscard]] bool fits(DType dtype) const;

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t as_integer() const;
  [[nodiscard]] double as_real() const { return as_complex().real(); }
  [[nodiscard]] std::complex<double> as_complex() const;
  [[nodiscard]] bool is_zero() const { return integer_ == 0 && number_ == 0.0; }
  [[nodiscard]] std::string to_string() const;

  /// Equality of values, under which NaN equals NaN and the two zeros are equal.
  [[nodiscard]] bool same_value(const Scalar& other) const;

  /// Equality of type and bits.
  [[nodiscard]] bool identical(const Scalar& other) const;

 private:
  DType dtype_ = DType::Int64;
  std::int64_t integer_ = 0;  // bool and integers; uint64 keeps its bits
  std::complex<double> number_;
};

}  // namespace fibril
