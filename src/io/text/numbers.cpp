#include "io/text/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace fibril::io {
namespace {

template <class Integer>
const char* parse_rare_integer(const char* at, Integer& value) {
  const std::string_view word = without_plus(word_at(at));
  const char* end = word.data() + word.size();
  const auto [next, error] = std::from_chars(word.data(), end, value);
  if (error == std::errc{} && next == end) {
    return end;
  }
  constexpr double kLargestExact = 0x1p53;
  constexpr double kLeast = std::is_signed_v<Integer> ? 1 - kLargestExact : 0;
  double real = 0;
  if (parse_rare_number(at, real) == nullptr || real != std::floor(real) || real < kLeast ||
      real >= kLargestExact) {
    return nullptr;
  }
  value = static_cast<Integer>(real);
  return end;
}

}  // namespace

const char* parse_rare_number(const char* at, double& value) {
  const std::string_view word = word_at(at);
  std::string plain = lowercase(without_plus(word));
  std::ranges::replace(plain, 'd', 'e');
  const char* end = plain.data() + plain.size();
  const auto [next, error] = fast_float::from_chars(plain.data(), end, value);
  // A number beyond the range of a double is an infinity or a zero, as in strtod.
  return error != std::errc::invalid_argument && next == end ? at + word.size() : nullptr;
}

const char* parse_rare_number(const char* at, std::int64_t& value) {
  return parse_rare_integer(at, value);
}

const char* parse_rare_number(const char* at, std::uint64_t& value) {
  return parse_rare_integer(at, value);
}

std::int64_t parse_size(const Input& input, const char* at) {
  std::int64_t size = 0;
  if (parse_rare_number(at, size) == nullptr || size < 0) {
    refuse_at(input, at,
              fmt::format("{} is not a size, which is a whole number from 0 to 2^63 - 1",
                          quote(word_at(at))));
  }
  return size;
}

}  // namespace fibril::io
