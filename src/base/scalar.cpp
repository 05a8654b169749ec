#include "fibril/scalar.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/half.hpp"

namespace fibril {
namespace {

static_assert(std::endian::native == std::endian::little);

int bits_of(DType dtype) {
  return 8 * static_cast<int>(size_of(dtype));
}

std::int64_t wrap(DType dtype, std::int64_t value) {
  const int unused = 64 - bits_of(dtype);
  const std::uint64_t shifted = static_cast<std::uint64_t>(value) << unused;
  if (kind_of(dtype) == DTypeKind::Signed) {
    return static_cast<std::int64_t>(shifted) >> unused;
  }
  return static_cast<std::int64_t>(shifted >> unused);
}

std::int64_t saturate(DType dtype, double value) {
  const bool is_signed = kind_of(dtype) == DTypeKind::Signed;
  const int value_bits = bits_of(dtype) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, value_bits);
  const auto highest = static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - value_bits));
  if (value >= limit) {
    return highest;
  }
  if (value >= 0) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
  }
  if (!is_signed || std::isnan(value)) {
    return 0;
  }
  return value <= -limit ? ~highest : static_cast<std::int64_t>(value);
}

double round_to(DType dtype, double value) {
  if (is_half(dtype)) {
    return decode_half(dtype, encode_half(dtype, value));
  }
  return dtype == DType::Float32 ? static_cast<float>(value) : value;
}

template <class T>
T read_as(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
void write_as(void* address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

bool same_real(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

std::string real_to_string(DType dtype, double value) {
  if (std::isnan(value)) {
    return "nan";
  }
  return dtype == DType::Float64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
}

}  // namespace

Scalar Scalar::load(DType dtype, const void* address) {
  Scalar value;
  value.dtype_ = dtype;
  switch (dtype) {
    case DType::Bool: return read_as<std::uint8_t>(address) != 0;
    case DType::Float32: return read_as<float>(address);
    case DType::Float64: return read_as<double>(address);
    case DType::Complex64: return read_as<std::complex<float>>(address);
    case DType::Complex128: return read_as<std::complex<double>>(address);
    case DType::Float16:
    case DType::BFloat16:
      value.number_ = decode_half(dtype, read_as<std::uint16_t>(address));
      return value;
    default:
      std::memcpy(&value.integer_, address, size_of(dtype));
      value.integer_ = wrap(dtype, value.integer_);
      return value;
  }
}

void Scalar::store(void* address) const {
  switch (dtype_) {
    case DType::Float32: write_as(address, static_cast<float>(number_.real())); break;
    case DType::Float64: write_as(address, number_.real()); break;
    case DType::Complex64: write_as(address, std::complex<float>(number_)); break;
    case DType::Complex128: write_as(address, number_); break;
    case DType::Float16:
    case DType::BFloat16: write_as(address, encode_half(dtype_, number_.real())); break;
    default: std::memcpy(address, &integer_, size_of(dtype_));
  }
}

Scalar Scalar::cast(DType dtype) const {
  if (dtype == dtype_) {
    return *this;
  }
  Scalar value;
  value.dtype_ = dtype;
  if (dtype == DType::Bool) {
    value.integer_ = is_zero() ? 0 : 1;
  } else if (is_integer(dtype)) {
    value.integer_ = is_inexact(dtype_) ? saturate(dtype, number_.real()) : wrap(dtype, integer_);
  } else if (is_integer(dtype_) && real_part_of(dtype) == DType::Float32) {
    // A detour through double would round twice.
    value.number_ = dtype_ == DType::UInt64
                        ? static_cast<float>(static_cast<std::uint64_t>(integer_))
                        : static_cast<float>(integer_);
  } else {
    const DType part = real_part_of(dtype);
    const double imaginary = is_complex(dtype) ? round_to(part, number_.imag()) : 0.0;
    value.number_ = {round_to(part, as_real()), imaginary};
  }
  return value;
}

bool Scalar::fits(DType dtype) const {
  const Scalar converted = cast(dtype);
  if (!is_inexact(dtype)) {
    // The largest 64-bit integer would compare equal to the power of two above it.
    const int value_bits = bits_of(dtype) - (kind_of(dtype) == DTypeKind::Signed ? 1 : 0);
    return number_.real() < std::ldexp(1.0, value_bits) && converted.same_value(*this);
  }
  const auto overflows = [](double from, double to) {
    return std::isfinite(from) && !std::isfinite(to);
  };
  return !overflows(as_real(), converted.as_real()) &&
         !overflows(number_.imag(), converted.number_.imag()) &&
         (is_complex(dtype) || number_.imag() == 0);
}

std::int64_t Scalar::as_integer() const {
  return is_inexact(dtype_) ? saturate(DType::Int64, number_.real()) : integer_;
}

std::complex<double> Scalar::as_complex() const {
  if (is_inexact(dtype_)) {
    return number_;
  }
  return dtype_ == DType::UInt64 ? static_cast<double>(static_cast<std::uint64_t>(integer_))
                                 : static_cast<double>(integer_);
}

std::string Scalar::to_string() const {
  const DType part = real_part_of(dtype_);
  switch (kind_of(dtype_)) {
    case DTypeKind::Bool: return integer_ != 0 ? "true" : "false";
    case DTypeKind::Unsigned: return std::to_string(static_cast<std::uint64_t>(integer_));
    case DTypeKind::Signed: return std::to_string(integer_);
    case DTypeKind::Float: return real_to_string(part, number_.real());
    default:
      return fmt::format("({}{}{}j)", real_to_string(part, number_.real()),
                         number_.imag() < 0 ? '-' : '+',
                         real_to_string(part, std::fabs(number_.imag())));
  }
}

bool Scalar::same_value(const Scalar& other) const {
  if (!is_inexact(dtype_) && !is_inexact(other.dtype_) && integer_ != other.integer_) {
    return false;
  }
  const std::complex<double> a = as_complex();
  const std::complex<double> b = other.as_complex();
  return same_real(a.real(), b.real()) && same_real(a.imag(), b.imag());
}

bool Scalar::identical(const Scalar& other) const {
  using Bits = std::array<std::uint64_t, 2>;
  return dtype_ == other.dtype_ && integer_ == other.integer_ &&
         read_as<Bits>(&number_) == read_as<Bits>(&other.number_);
}

}  // namespace fibril
