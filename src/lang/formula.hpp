#pragma once

// Builds expressions that have no types yet, as the resolver does, with C++'s operators.

#include "lang/expr.hpp"

namespace fibril::lang::formula {

inline Expr number(double value) {
  return make_literal(value);
}
inline Expr whole(std::int64_t value) {
  return make_literal(value);
}

template <class... Operands>
Expr call(Op op, const Operands&... operands) {
  return make_call(op, DType::Int64, {operands...});
}

inline Expr cast(DType dtype, const Expr& value) {
  return make_call(Op::Cast, dtype, {value});
}
inline Expr where(const Expr& condition, const Expr& chosen, const Expr& other) {
  return call(Op::Where, condition, chosen, other);
}
inline Expr operator+(const Expr& a, const Expr& b) {
  return call(Op::Add, a, b);
}
inline Expr operator-(const Expr& a, const Expr& b) {
  return call(Op::Subtract, a, b);
}
inline Expr operator-(const Expr& a) {
  return is_call(a, Op::Negate) ? a->operands[0] : call(Op::Negate, a);
}
inline Expr operator*(const Expr& a, const Expr& b) {
  return call(Op::Multiply, a, b);
}
inline Expr operator/(const Expr& a, const Expr& b) {
  return call(Op::Divide, a, b);
}

/// `expr` with `index` replaced. No reduction or scan in it may bind an index of either.
inline Expr substitute(const Expr& expr, int index, const Expr& value) {
  if (expr->kind == Kind::Index && expr->id == index) {
    return value;
  }
  return map_operands(expr, [&](const Expr& operand) { return substitute(operand, index, value); });
}

}  // namespace fibril::lang::formula
