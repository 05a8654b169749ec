#include "lang/parser.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "lang/lexer.hpp"

namespace fibril::lang {
namespace {

/// Of one statement. The time to compile it grows faster than these.
constexpr int kMaxTerms = 1 << 14;

using Form = Syntax::Form;

Precedence tighter(Precedence precedence) {
  return static_cast<Precedence>(static_cast<int>(precedence) + 1);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  std::vector<Assignment> parse_program() {
    std::vector<Assignment> statements;
    while (peek().kind != TokenKind::End) {
      if (peek().kind == TokenKind::Separator) {
        ++at_;
      } else {
        statements.push_back(parse_statement());
      }
    }
    if (statements.empty()) {
      fail(ErrorKind::Value,
           "the program is empty; write a statement such as y(i) = A(i,j) * x(j)");
    }
    return statements;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_[at_]; }

  bool accept(std::string_view symbol) {
    const bool found = peek().kind == TokenKind::Symbol && peek().text == symbol;
    at_ += found ? 1 : 0;
    return found;
  }

  [[noreturn]] void refuse_token(std::string_view expected) const {
    const bool ends = peek().kind == TokenKind::End || peek().kind == TokenKind::Separator;
    refuse_at(text_, {peek().place},
              fmt::format("expected {}, and found {}", expected,
                          ends ? "the end of the statement" : fmt::format("'{}'", peek().text)));
  }

  void check_height(int height) const {
    if (height > kMaxHeight) {
      refuse_at(text_, {peek().place},
                fmt::format("this expression is nested over {} deep; split it into statements",
                            kMaxHeight));
    }
  }

  void count_term() {
    if (++terms_ > kMaxTerms) {
      refuse_at(text_, {peek().place},
                fmt::format("a statement may have {} names, numbers and operators", kMaxTerms));
    }
  }

  void adopt(Syntax& parent, Syntax child) {
    count_term();
    parent.height = std::max(parent.height, child.height + 1);
    check_height(parent.height);
    parent.operands.push_back(std::move(child));
  }

  Assignment parse_statement() {
    terms_ = 0;
    if (peek().kind != TokenKind::Name) {
      refuse_token("a result such as y(i)");
    }
    count_term();  // for each side: the others are counted as operands
    count_term();
    Assignment statement{parse_primary(), {}};
    if (peek().kind == TokenKind::Name && (peek().text == "max" || peek().text == "min")) {
      statement.combines = tokens_[at_++].text == "max" ? Op::Max : Op::Min;
    }
    if (!accept("=")) {
      refuse_token("'='");
    }
    statement.right = parse_expression(Precedence::Comparison);
    if (peek().kind != TokenKind::Separator && peek().kind != TokenKind::End) {
      refuse_token("an operator or the end of the statement");
    }
    return statement;
  }

  /// The operator of `arity` operands that the next token spells, if any.
  [[nodiscard]] const OpInfo* peek_operator(int arity) const {
    for (const OpInfo& info : all_ops()) {
      if (peek().kind == TokenKind::Symbol && info.spelling == peek().text && info.arity == arity) {
        return &info;
      }
    }
    return nullptr;
  }

  Syntax parse_expression(Precedence loosest) {
    check_height(++depth_);
    Syntax left = parse_unary();
    for (const OpInfo* info = peek_operator(2); info != nullptr && info->precedence >= loosest;
         info = peek_operator(2)) {
      Syntax node{.form = Form::Operator, .place = tokens_[at_++].place, .op = info->op};
      adopt(node, std::move(left));
      adopt(node, parse_expression(info->op == Op::Power ? Precedence::Unary
                                                         : tighter(info->precedence)));
      check_comparison(node);
      left = std::move(node);
    }
    --depth_;
    return left;
  }

  void check_comparison(const Syntax& node) const {
    for (const Syntax& side : node.operands) {
      if (!is_comparison(node.op) || side.form != Form::Operator || side.parenthesized) {
        continue;
      }
      if (is_comparison(side.op)) {
        refuse_at(text_, {side.place, node.place},
                  "comparisons do not chain; write (a < b) & (b < c)");
      }
      if (side.op == Op::And || side.op == Op::Or) {
        refuse_at(text_, {side.place, node.place},
                  "a comparison beside & or | needs parentheses, as in (a < b) & (c < d)");
      }
    }
  }

  Syntax parse_unary() {
    if (accept("+")) {
      return parse_expression(Precedence::Unary);
    }
    const OpInfo* info = peek_operator(1);
    if (info == nullptr) {
      return parse_primary();
    }
    Syntax node{.form = Form::Operator, .place = tokens_[at_++].place, .op = info->op};
    adopt(node, parse_expression(Precedence::Unary));
    return node;
  }

  Syntax parse_primary() {
    const Token& token = peek();
    if (accept("(")) {
      Syntax inner = parse_expression(Precedence::Comparison);
      if (!accept(")")) {
        refuse_token("')'");
      }
      inner.parenthesized = true;
      return inner;
    }
    if (token.kind != TokenKind::Number && token.kind != TokenKind::Name) {
      refuse_token("a tensor, a number or '('");
    }
    ++at_;
    if (token.kind == TokenKind::Number) {
      return {.form = Form::Number, .place = token.place, .value = token.value};
    }
    Syntax node{.form = Form::Name, .name = token.text, .place = token.place};
    if (accept("(")) {
      node.form = Form::Call;
      parse_arguments(node);
    }
    return node;
  }

  void parse_arguments(Syntax& call) {
    while (!accept(")")) {
      if (!call.operands.empty() && !accept(",")) {
        refuse_token("',' or ')'");
      }
      Syntax argument = parse_expression(Precedence::Comparison);
      if (accept(":")) {
        const bool is_name = argument.form == Form::Name;
        Syntax bounded{Form::Bounded, is_name ? argument.name : "", argument.place};
        adopt(bounded, parse_expression(Precedence::Comparison));
        if (!is_name) {
          adopt(bounded, std::move(argument));
        }
        argument = std::move(bounded);
      }
      adopt(call, std::move(argument));
    }
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  int terms_ = 0;
};

}  // namespace

std::vector<Assignment> parse(std::string_view text) {
  if (text.size() > kMaxProgramBytes) {
    fail(ErrorKind::Value, "a program may have {} bytes, and this one has {}", kMaxProgramBytes,
         text.size());
  }
  return Parser(text).parse_program();
}

}  // namespace fibril::lang
