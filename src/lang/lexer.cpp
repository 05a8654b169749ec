#include "lang/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace fibril::lang {
namespace {

constexpr std::array<std::string_view, 23> kSymbols{
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+", "-", "*", "/",
    "%",  "&",  "|",  "~",  "<",  ">",  "=",  "(",  ")", ",", ":"};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kHints{{
    {"^", "'^' is not an operator; use ** for a power, or xor(a, b)"},
    {"+=", "there is no '+='; an index that is not on the left is summed"},
    {"&&", "there is no '&&'; use &"},
    {"||", "there is no '||'; use |"},
    {"[", "subscripts go in round brackets, as in A(i,j)"},
    {"@", "there is no '@'; write the indices, as in A(i,j) * x(j)"},
    {"!", "there is no '!'; use ~"},
}};

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

/// The bytes of the letter that starts `rest`, or 0. Beyond ASCII, everything is a letter but
/// the blocks of blanks and signs that word processors put in formulas.
std::size_t letter_length(std::string_view rest) {
  const auto lead = static_cast<unsigned char>(rest[0]);
  if (lead < 0x80) {
    return lead == '_' || ((lead | 0x20) >= 'a' && (lead | 0x20) <= 'z') ? 1 : 0;
  }
  const bool is_sign = lead == 0xc2 || lead == 0xe2 || lead == 0xef || rest.starts_with("×") ||
                       rest.starts_with("÷");
  return is_sign ? 0 : character_length(rest);
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text), at_(text.starts_with("\ufeff") ? 3 : 0) {}

  std::vector<Token> run() {
    while (at_ < text_.size()) {
      read_next();
    }
    tokens_.push_back({TokenKind::End, "", static_cast<Place>(at_)});
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }

  [[noreturn]] void refuse(std::string_view message) const {
    refuse_at(text_, {static_cast<Place>(at_)}, message);
  }

  void emit(TokenKind kind, std::size_t length, const Scalar& value = {}) {
    tokens_.push_back({kind, text_.substr(at_, length), static_cast<Place>(at_), value});
    at_ += length;
  }

  void read_next() {
    const char first = text_[at_];
    const bool is_line_end = first == '\n' || first == '\r';
    if (first == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (first == ';' || (is_line_end && depth_ <= 0)) {
      emit(TokenKind::Separator, 1);
    } else if (first == ' ' || first == '\t' || is_line_end) {
      ++at_;
    } else if (is_digit(first) || (first == '.' && rest().size() > 1 && is_digit(rest()[1]))) {
      read_number();
    } else if (letter_length(rest()) > 0) {
      emit(TokenKind::Name, word_length(rest()));
    } else {
      read_symbol();
    }
  }

  void read_number() {
    const char* begin = rest().data();
    const char* limit = begin + rest().size();
    const bool is_hex = rest().starts_with("0x");
    std::uint64_t whole = 0;
    double real = 0;
    const auto as_whole = std::from_chars(begin + (is_hex ? 2 : 0), limit, whole, is_hex ? 16 : 10);
    const auto as_real = is_hex ? as_whole : std::from_chars(begin, limit, real);
    const std::string_view suffix(as_real.ptr, word_length({as_real.ptr, limit}));
    const bool is_imaginary = suffix == "j" && !is_hex;
    const bool is_whole = as_whole.ptr == as_real.ptr && !is_imaginary;
    const std::size_t length = as_real.ptr - begin + suffix.size();
    if (!suffix.empty() && !is_imaginary) {
      refuse(fmt::format("'{}' is not a number; a product needs its *", rest().substr(0, length)));
    }
    if ((is_whole ? as_whole : as_real).ec != std::errc{}) {
      refuse(fmt::format("the number {} does not fit in 64 bits", rest().substr(0, length)));
    }
    if (is_whole) {
      const Scalar value(whole);
      emit(TokenKind::Number, length, value.fits(DType::Int64) ? value.cast(DType::Int64) : value);
    } else {
      emit(TokenKind::Number, length, is_imaginary ? Scalar(std::complex(0.0, real)) : real);
    }
  }

  void read_symbol() {
    for (const auto& [symbol, hint] : kHints) {
      if (rest().starts_with(symbol) && !rest().starts_with("!=")) {
        refuse(hint);
      }
    }
    for (const std::string_view symbol : kSymbols) {
      if (rest().starts_with(symbol)) {
        depth_ += (symbol == "(" ? 1 : 0) - (symbol == ")" ? 1 : 0);
        emit(TokenKind::Symbol, symbol.size());
        return;
      }
    }
    const auto byte = static_cast<unsigned char>(text_[at_]);
    const std::size_t length = character_length(rest());
    refuse(length == 0 || byte < ' '
               ? fmt::format("unexpected byte 0x{:02x}", byte)
               : fmt::format("unexpected character '{}'", rest().substr(0, length)));
  }

  std::string_view text_;
  std::size_t at_;
  int depth_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const std::size_t step = is_digit(text[length]) ? 1 : letter_length(text.substr(length));
    if (step == 0) {
      break;
    }
    length += step;
  }
  return length;
}

std::vector<Token> tokenize(std::string_view text) {
  return Lexer(text).run();
}

}  // namespace fibril::lang
