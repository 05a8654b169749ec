#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "fibril/export.hpp"

namespace fibril {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

/// Ordered as NumPy promotes: a later kind absorbs an earlier one.
enum class DTypeKind : std::uint8_t { Bool, Unsigned, Signed, Float, Complex };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  std::size_t bytes;
};

/// One row per type, in the order of the enumeration.
inline constexpr std::array<DTypeInfo, 15> kDTypes{{
    {DType::Bool, "bool", DTypeKind::Bool, 1},
    {DType::Int8, "int8", DTypeKind::Signed, 1},
    {DType::Int16, "int16", DTypeKind::Signed, 2},
    {DType::Int32, "int32", DTypeKind::Signed, 4},
    {DType::Int64, "int64", DTypeKind::Signed, 8},
    {DType::UInt8, "uint8", DTypeKind::Unsigned, 1},
    {DType::UInt16, "uint16", DTypeKind::Unsigned, 2},
    {DType::UInt32, "uint32", DTypeKind::Unsigned, 4},
    {DType::UInt64, "uint64", DTypeKind::Unsigned, 8},
    {DType::Float16, "float16", DTypeKind::Float, 2},
    {DType::BFloat16, "bfloat16", DTypeKind::Float, 2},
    {DType::Float32, "float32", DTypeKind::Float, 4},
    {DType::Float64, "float64", DTypeKind::Float, 8},
    {DType::Complex64, "complex64", DTypeKind::Complex, 8},
    {DType::Complex128, "complex128", DTypeKind::Complex, 16},
}};

constexpr std::string_view name_of(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)].name;
}
constexpr DTypeKind kind_of(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)].kind;
}
constexpr std::size_t size_of(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)].bytes;
}
constexpr bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::Signed || kind_of(dtype) == DTypeKind::Unsigned;
}
constexpr bool is_float(DType dtype) {
  return kind_of(dtype) == DTypeKind::Float;
}
constexpr bool is_complex(DType dtype) {
  return kind_of(dtype) == DTypeKind::Complex;
}
/// Floating-point or complex.
constexpr bool is_inexact(DType dtype) {
  return kind_of(dtype) >= DTypeKind::Float;
}
/// The type of a complex type's parts; any other type is its own.
constexpr DType real_part_of(DType dtype) {
  if (!is_complex(dtype)) {
    return dtype;
  }
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

/// The type of a C++ arithmetic or complex type.
template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return DType::Complex64;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return DType::Complex128;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) <= 8);
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(std::is_integral_v<T>);
    constexpr int step = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
    constexpr DType narrowest = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    return static_cast<DType>(static_cast<int>(narrowest) + step);
  }
}

/// The type with NumPy's name `name`. Refuses any other name.
FIBRIL_API DType parse_dtype(std::string_view name);

/// The smallest type that holds both, as in NumPy 2.
FIBRIL_API DType promote(DType a, DType b);

}  // namespace fibril
