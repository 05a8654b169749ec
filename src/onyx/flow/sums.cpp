#include "onyx/flow/sums.hpp"

#include "lang/integer_sums.hpp"

namespace fibril::onyx {
namespace {

using lang::Expr;

bool is_byte_arithmetic(const Expr& expr) {
  const Op op = expr->op;
  return is_integer(expr->dtype) && size_of(expr->dtype) == 1 &&
         (expr->kind == lang::Kind::Call || expr->kind == lang::Kind::Reduce) &&
         (op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negate);
}

Expr adapted(const Expr& expr);

/// Its low byte is `expr`.
Expr in_words(const Expr& expr, DType dtype) {
  if (!is_byte_arithmetic(expr)) {
    const bool cuts = is_call(expr, Op::Cast) && !is_inexact(expr->operands[0]->dtype);
    return make_cast(adapted(cuts ? expr->operands[0] : expr), dtype);
  }
  lang::Node node = *map_operands(expr, [&](const Expr& part) { return in_words(part, dtype); });
  node.dtype = dtype;
  return make(std::move(node));
}

Expr adapted(const Expr& expr) {
  if (is_call(expr, Op::Narrow)) {
    return adapted(cast_through_sums(expr->operands[0], expr->dtype));
  }
  if (!expr->reduces || !is_byte_arithmetic(expr)) {
    return map_operands(expr, [](const Expr& part) { return adapted(part); });
  }
  DType dtype = DType::Int16;
  visit(expr,
        [&](const Expr& node) { dtype = node->dtype == DType::UInt16 ? node->dtype : dtype; });
  return make_cast(in_words(expr, dtype), expr->dtype);
}

}  // namespace

void adapt_sums(lang::Checked& checked) {
  for (lang::Statement& statement : checked.statements) {
    statement.body = adapted(statement.body);
  }
}

}  // namespace fibril::onyx
