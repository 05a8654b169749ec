#include "lang/recurrence.hpp"

#include <algorithm>

namespace fibril::lang {
namespace {

/// Null stands for zero, which must not be multiplied: the other factor may be infinite.
struct Parts {
  Expr factor;
  Expr term;
};

/// Whether `expr` is where(index(t) == 0, initial, h(t-1)), or that with its test turned round. If
/// so, the place of `initial`.
int place_of_initial(const Expr& expr) {
  if (!is_call(expr, Op::Where) || expr->operands[0]->kind != Kind::Call) {
    return 0;
  }
  const Node& test = *expr->operands[0];
  const int place = test.op == Op::Equal ? 1 : 2;
  const Expr& initial = expr->operands[place];
  const Node& previous = *expr->operands[3 - place];
  const bool tests_start =
      (test.op == Op::Equal || test.op == Op::NotEqual || test.op == Op::Greater) &&
      test.operands[0]->kind == Kind::Index && test.operands[0]->id == previous.id &&
      test.operands[1]->kind == Kind::Literal && test.operands[1]->value.is_zero();
  return tests_start && previous.kind == Kind::Previous && !holds_previous(initial) &&
                 !initial->free.contains(previous.id)
             ? place
             : 0;
}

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
  if (expr->kind == Kind::Previous || place_of_initial(expr) > 0) {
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

Expr find_nonlinear(const Expr& formula, bool may_start) {
  if (formula->kind == Kind::Previous || !holds_previous(formula) ||
      (may_start && place_of_initial(formula) > 0)) {
    return nullptr;
  }
  const bool is_linear =
      is_call(formula, Op::Add) || is_call(formula, Op::Subtract) || is_call(formula, Op::Negate) ||
      (is_call(formula, Op::Multiply) && !std::ranges::all_of(formula->operands, holds_previous)) ||
      (is_call(formula, Op::Divide) && !holds_previous(formula->operands[1]));
  if (!is_linear) {
    return formula;
  }
  const Expr left = find_nonlinear(formula->operands.front(), may_start);
  return left || formula->operands.size() == 1
             ? left
             : find_nonlinear(formula->operands.back(), may_start);
}

}  // namespace

bool holds_previous(const Expr& expr) {
  return expr->kind == Kind::Previous || std::ranges::any_of(expr->operands, holds_previous);
}

Expr find_nonlinear(const Expr& formula) {
  int reads = 0;
  visit(formula, [&](const Expr& node) { reads += node->kind == Kind::Previous ? 1 : 0; });
  return find_nonlinear(formula, reads == 1);
}

std::vector<Expr> recurrence_operands(const Expr& formula) {
  const Parts parts = split(formula);
  std::vector<Expr> operands{parts.factor};
  visit(formula, [&](const Expr& node) {
    if (const int place = place_of_initial(node)) {
      operands.push_back(node->operands[place]);
    }
  });
  operands.push_back(parts.term ? parts.term : make_literal(Scalar(0).cast(formula->dtype)));
  return operands;
}

Expr terms_of_running_sum(const Node& recurrence) {
  const Expr& term = recurrence.operands.back();
  if (!initial_of(recurrence)) {
    return term;
  }
  const Expr is_first =
      make_call(Op::Equal, DType::Bool, {make_index(recurrence.id), make_literal(std::int64_t{0})});
  const Expr first = make_call(Op::Add, term->dtype, {initial_of(recurrence), term});
  return make_call(Op::Where, term->dtype, {is_first, first, term});
}

}  // namespace fibril::lang
