#include "onyx/flow/words.hpp"

#include <cmath>
#include <limits>

#include "base/fail.hpp"

namespace fibril::onyx {

DType word_type(DType dtype) {
  switch (kind_of(dtype)) {
    case DTypeKind::Complex:
      fail(ErrorKind::Type, "a PE has no operations on {}, only on INT16 and BFloat16",
           name_of(dtype));
    case DTypeKind::Float: return DType::BFloat16;
    case DTypeKind::Signed: return DType::Int16;
    default: return DType::UInt16;
  }
}

std::optional<Word> to_word(const Scalar& value, DType words) {
  Word word = 0;
  const Scalar rounded = value.cast(words);
  rounded.store(&word);
  if (!is_float(words)) {
    return value.fits(words) ? std::optional(word) : std::nullopt;
  }
  if (!std::isinf(rounded.as_real()) || std::isinf(value.as_real())) {
    return word;
  }
  // The largest float32, which masks often hold, is one rounding from the largest BFloat16.
  const bool is_near = std::abs(value.as_real()) <= std::numeric_limits<float>::max();
  return is_near ? std::optional<Word>(word - 1) : std::nullopt;
}

void refuse_entry(std::string_view name, const Scalar& value, DType words) {
  fail(ErrorKind::Value, "{} holds {}, which does not fit the 16 bits of a token: those hold {}",
       name, value.to_string(), describe_range(words));
}

Word word_of_number(const Scalar& value, DType words) {
  const std::optional<Word> word = to_word(value, words);
  if (!word) {
    fail(ErrorKind::Value, "the number {} does not fit the 16 bits of a PE, which hold {}",
         value.to_string(), describe_range(words));
  }
  return *word;
}

std::string describe_range(DType dtype) {
  if (is_float(dtype)) {
    return "-3.4e38 to 3.4e38";
  }
  return word_type(dtype) == DType::Int16 ? "-32768 to 32767" : "0 to 65535";
}

}  // namespace fibril::onyx
