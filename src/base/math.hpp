#pragma once

// Functions of the language that the standard library lacks, for the interpreter and for generated
// code that calls them.

#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>

namespace fibril::math {

template <class Number>
Number sigmoid(Number x) {
  return Number(1) / (Number(1) + std::exp(-x));
}

template <class Real>
Real silu(Real x) {
  const Real decay = std::exp(-std::abs(x));
  const Real share = (x < 0 ? decay : 1) / (1 + decay);
  return share == 0 ? -share : x * share;
}

/// `std::lgamma` writes a global variable.
template <class Real>
Real log_gamma(Real x) {
  int sign = 0;
  return static_cast<Real>(::lgamma_r(x, &sign));
}

/// By erfc, which keeps its accuracy where 1 + erf cancels.
template <class Real>
Real gelu(Real x) {
  const Real share = std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2;
  return share == 0 ? -share : x * share;
}

/// Python's `%`: the result has the divisor's sign.
template <class Real>
Real floor_modulo(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  if (rest == 0) {
    return std::copysign(Real(0), b);
  }
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

/// Python's `//`, consistent with `floor_modulo` where `a / b` rounds up to a whole number.
template <class Real>
Real floor_quotient(Real a, Real b) {
  if (b == 0) {
    return a / b;
  }
  const Real rest = std::fmod(a, b);
  const bool borrows = rest != 0 && (rest < 0) != (b < 0);
  const Real quotient = std::round((a - rest) / b) - (borrows ? 1 : 0);
  return quotient == 0 ? std::copysign(Real(0), a / b) : quotient;
}

/// By squaring. Integers wrap.
template <class Number>
Number whole_power(Number base, std::uint64_t exponent) {
  Number power(1);
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) {
      power *= base;
    }
  }
  return power;
}

/// Small whole exponents are multiplied out, as in NumPy, so that 1j ** 2 is exactly -1.
inline std::complex<double> complex_power(std::complex<double> base, std::complex<double> power) {
  constexpr double kLargestMultiplied = 100;
  const double count = std::fabs(power.real());
  if (power.imag() != 0 || count != std::floor(count) || count > kLargestMultiplied) {
    return std::pow(base, power);
  }
  const std::complex<double> product = whole_power(base, static_cast<std::uint64_t>(count));
  return power.real() < 0 ? 1.0 / product : product;
}

}  // namespace fibril::math
