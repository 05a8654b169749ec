#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/op.hpp"
#include "lang/source.hpp"

namespace fibril::lang {

inline constexpr std::size_t kMaxProgramBytes = 1 << 20;

/// How deep an expression's tree may be. Every pass recurses over it.
inline constexpr int kMaxHeight = 256;

/// An expression as written: no name has a meaning yet.
struct Syntax {
  enum class Form : std::uint8_t {
    Number,    ///< `value`
    Name,      ///< `name`
    Call,      ///< `name(operands)`
    Operator,  ///< `op` of the operands
    Bounded,   ///< `name:extent`; with no name, the subscript is a second operand
  };

  Form form = Form::Number;
  std::string_view name;
  Place place = 0;
  Scalar value;
  Op op = Op::Add;
  std::vector<Syntax> operands;
  bool parenthesized = false;
  int height = 1;
};

struct Assignment {
  Syntax left;
  Syntax right;
  Op combines = Op::Add;  ///< terms that meet: `max=` and `min=` name another
};

/// The statements of `text`, which they point into. There is at least one.
std::vector<Assignment> parse(std::string_view text);

}  // namespace fibril::lang
