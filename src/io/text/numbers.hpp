#pragma once

// Each `parse_number` reads the word at `at`, in any locale, and returns its end: or null if the
// word is not a number of that type. The usual spellings are inline, and the others out of line.

#include <fast_float/fast_float.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>

#include "io/text/lines.hpp"

namespace fibril::io {

inline std::string_view without_plus(std::string_view word) {
  return word.starts_with('+') && !word.starts_with("+-") ? word.substr(1) : word;
}

/// `+1.5`, and Fortran's `1D3`.
const char* parse_rare_number(const char* at, double& value);

/// Signs, 19 digits or more, and whole numbers written as `3.0` or `1e3`.
const char* parse_rare_number(const char* at, std::int64_t& value);
const char* parse_rare_number(const char* at, std::uint64_t& value);

/// The size at `at` in a header. Refuses what is not one.
std::int64_t parse_size(const Input& input, const char* at);

/// Reads up to 8 digits from 8 readable bytes, with no branch on how many there are.
inline const char* parse_eight_digits(const char* at, std::uint64_t& value) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  bytes ^= '0' * kEachByte;
  const std::uint64_t above_nine = ((bytes + (0x80 - 10) * kEachByte) | bytes) & 0x80 * kEachByte;
  const int digits = std::countr_zero(above_nine) / 8;
  if (digits > 0) {
    // Neighbours merge into numbers of 2, 4 and 8 digits.
    bytes <<= 64 - 8 * digits;
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    value = (bytes * 10000 + (bytes >> 32)) & 0xffffffff;
  }
  return at + digits;
}

template <std::integral Integer>
inline const char* parse_number(const char* at, const char* end, Integer& value) {
  constexpr int kSafeDigits = 18;
  std::uint64_t magnitude = 0;
  const char* next = end - at >= 8 ? parse_eight_digits(at, magnitude) : at;
  for (unsigned digit = *next - '0'; digit < 10; digit = *++next - '0') {
    magnitude = 10 * magnitude + digit;
  }
  if (next == at || next - at > kSafeDigits || !ends_word(*next)) {
    return parse_rare_number(at, value);
  }
  value = static_cast<Integer>(magnitude);
  return next;
}

inline const char* parse_number(const char* at, const char* end, double& value) {
  const auto [next, error] = fast_float::from_chars(at, end, value);
  return error == std::errc{} && ends_word(*next) ? next : parse_rare_number(at, value);
}

}  // namespace fibril::io
