#pragma once

// Each `parse_number` reads the word at `at`, in any locale, and returns its end: or null if the
// word is not a number of that type. The usual spellings are inline, and the others out of line.

#include <fast_float/fast_float.h>

#include <concepts>
#include <cstdint>

#include "io/lines.hpp"

namespace fibril::io {

/// `+1.5`, and Fortran's `1D3`.
const char* parse_rare_number(const char* at, double& value);

/// Signs, 19 digits or more, and whole numbers written as `3.0` or `1e3`.
const char* parse_rare_number(const char* at, std::int64_t& value);
const char* parse_rare_number(const char* at, std::uint64_t& value);

/// The size at `at` in a header. Refuses what is not one.
std::int64_t parse_size(const Input& input, const char* at);

template <std::integral Integer>
inline const char* parse_number(const char* at, const char* /*end*/, Integer& value) {
  constexpr int kSafeDigits = 18;
  const char* next = at;
  std::uint64_t magnitude = 0;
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
