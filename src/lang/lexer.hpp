#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fibril/scalar.hpp"
#include "lang/source.hpp"

namespace fibril::lang {

enum class TokenKind : std::uint8_t { Name, Number, Symbol, Separator, End };

struct Token {
  TokenKind kind;
  std::string_view text;
  Place place;
  Scalar value;  ///< of a number
};

/// The bytes of the letters and digits that start `text`.
std::size_t word_length(std::string_view text);

/// The tokens of `text`, ending in `End`. A newline inside parentheses is only a blank.
std::vector<Token> tokenize(std::string_view text);

}  // namespace fibril::lang
