#include "lang/recurrence.hpp"

#include <algorithm>

namespace fibril::lang {
namespace {

/// Null stands for zero, which must not be multiplied: the other factor may be infinite.
struct Parts {
  Expr factor;
  Expr term;
};

Expr added(const Node& call, const Expr& left, const Expr& right) {
  if (left && right) {
    return make_call(call.op, call.dtype, {left, right}, call.place);
  }
  if (right && call.op != Op::Add) {
    return make_call(Op::Negate, call.dtype, {right}, call.place);
  }
  return left ? left : right;
}

Parts split(const Expr& expr) {
  if (expr->kind == Kind::Previous) {
    return {make_literal(Scalar(1).cast(expr->dtype)), nullptr};
  }
  if (!holds_previous(expr)) {
    return {nullptr, expr};
  }
  if (expr->op != Op::Multiply && expr->op != Op::Divide) {
    const Parts left = expr->op == Op::Negate ? Parts() : split(expr->operands[0]);
    const Parts right = split(expr->operands.back());
    return {added(*expr, left.factor, right.factor), added(*expr, left.term, right.term)};
  }
  const int own = holds_previous(expr->operands[0]) ? 0 : 1;
  const auto scaled = [&](const Expr& part) {
    if (!part) {
      return part;
    }
    std::vector<Expr> operands = expr->operands;
    operands[own] = part;
    const bool is_one =
        expr->op == Op::Multiply && part->kind == Kind::Literal && part->value.same_value(1);
    return is_one ? operands[1 - own]
                  : make_call(expr->op, expr->dtype, std::move(operands), expr->place);
  };
  const Parts parts = split(expr->operands[own]);
  return {scaled(parts.factor), scaled(parts.term)};
}

}  // namespace

bool holds_previous(const Expr& expr) {
  return expr->kind == Kind::Previous || std::ranges::any_of(expr->operands, holds_previous);
}

Expr find_nonlinear(const Expr& formula) {
  if (formula->kind == Kind::Previous || !holds_previous(formula)) {
    return nullptr;
  }
  const bool is_linear =
      is_call(formula, Op::Add) || is_call(formula, Op::Subtract) || is_call(formula, Op::Negate) ||
      (is_call(formula, Op::Multiply) && !std::ranges::all_of(formula->operands, holds_previous)) ||
      (is_call(formula, Op::Divide) && !holds_previous(formula->operands[1]));
  if (!is_linear) {
    return formula;
  }
  const Expr left = find_nonlinear(formula->operands.front());
  return left || formula->operands.size() == 1 ? left : find_nonlinear(formula->operands.back());
}

std::vector<Expr> factor_and_term(const Expr& formula) {
  const Parts parts = split(formula);
  return {parts.factor, parts.term ? parts.term : make_literal(Scalar(0).cast(formula->dtype))};
}

}  // namespace fibril::lang
