// The values that an integer may have. A word holds any integer modulo 2**16, which is enough to
// add or multiply it. Its range tells whether the word is the whole of it.

#pragma once

#include <fmt/core.h>

#include "fibril/error.hpp"
#include "lang/range.hpp"

namespace fibril::onyx::dense {

using lang::Range;
using lang::range_of;

inline constexpr Range kSignedWords{-32768, 32767};
inline constexpr Range kUnsignedWords{0, 65535};

/// Whether signed words or unsigned ones hold it.
inline bool fits_words(const Range& range) {
  return range.is_within(kSignedWords) || range.is_within(kUnsignedWords);
}

/// The words that a value must fit, where its range does not show that it does.
inline Range words_for(const Range& range) {
  return range.low < 0 ? kSignedWords : kUnsignedWords;
}

/// What the simulator does for an integer that its range leaves in doubt.
struct Tracking {
  /// Whether its shadow is its value, so that it can be checked. That holds for the wide integers
  /// that come from those of 16 bits by way of int64, as a sum does.
  bool is_tracked = false;
  /// Whether its range relies on such a check. It must then not be optimised away.
  bool is_checked = false;
};

/// Whether `dtype` holds it, and it is small enough for a double to be exact.
inline bool is_inside(const Range& range, DType dtype) {
  constexpr std::int64_t kExact = std::int64_t{1} << 52;
  return range.is_within(range_of(dtype)) && range.is_within({-kExact, kExact});
}

/// The refusal of a value that may not fit a word. Narrower inputs may cure it.
struct TooWide : Error {
  using Error::Error;
};

/// The signed flag under which a word is the whole of any value in the range. `use` is what needs
/// that, for the refusal.
inline bool sign_for(const Range& range, std::string_view use) {
  if (!fits_words(range)) {
    throw TooWide(ErrorKind::Value,
                  fmt::format("{} may be anything from {} to {}, and a PE holds 16 bits; cast to "
                              "int16 or uint16 where wrapping is meant",
                              use, range.low, range.high));
  }
  return range.is_within(kSignedWords);
}

}  // namespace fibril::onyx::dense
