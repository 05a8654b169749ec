#include "lang/derivatives.hpp"

#include <array>
#include <numbers>

#include "lang/formula.hpp"

namespace fibril::lang {
namespace {

using namespace formula;
using ValueOf = FunctionRef<Expr(const Expr&)>;

constexpr double kHalfSqrt2 = std::numbers::sqrt2 / 2;

/// Equal operands share the gradient. A literal bound takes it all, so relu has none at 0.
/// NaN passes it on.
Expr chain_extreme(const Expr& expr, int operand, const Expr& gradient, ValueOf value) {
  const Op beats = expr->op == Op::Max ? Op::Greater : Op::Less;
  const Expr other = value(expr->operands[1 - operand]);
  if (other->kind == Kind::Literal) {
    const Op holds_back = expr->op == Op::Max ? Op::LessEqual : Op::GreaterEqual;
    return where(call(holds_back, value(expr), other), whole(0), gradient);
  }
  const Expr own = value(expr->operands[operand]);
  const Expr share = where(call(Op::Equal, own, other), number(0.5), number(1));
  return where(call(beats, other, own), whole(0), gradient * share);
}

/// The cases for 0 avoid 0 * inf, where the power does not change.
Expr chain_power(const Expr& expr, int operand, const Expr& gradient, ValueOf value) {
  const Expr base = value(expr->operands[0]);
  if (operand == 1) {
    const Expr logarithm = call(Op::Log, number(1) * base);  // small integers would give float16
    return where(call(Op::Equal, base, whole(0)), whole(0), gradient * value(expr) * logarithm);
  }
  const Expr exponent = value(expr->operands[1]);
  if (exponent->kind == Kind::Literal && exponent->value.as_real() == 2) {
    return gradient * exponent * base;
  }
  if (exponent->kind == Kind::Literal && exponent->value.as_real() > 1) {
    const bool is_whole = is_integer(exponent->value.dtype());
    const Expr less =
        is_whole ? whole(exponent->value.as_integer() - 1) : number(exponent->value.as_real() - 1);
    return gradient * exponent * call(Op::Power, base, less);
  }
  return where(call(Op::Equal, exponent, whole(0)), whole(0),
               gradient * exponent * call(Op::Power, base, exponent - number(1)));
}

Expr chain_binary(const Expr& expr, int operand, const Expr& gradient, ValueOf value) {
  const auto a = [&] { return value(expr->operands[0]); };
  const auto b = [&] { return value(expr->operands[1]); };
  switch (expr->op) {
    case Op::Add: return gradient;
    case Op::Subtract: return operand == 0 ? gradient : -gradient;
    case Op::Multiply: return gradient * (operand == 0 ? b() : a());
    case Op::Divide: return operand == 0 ? gradient / b() : -gradient * value(expr) / b();
    case Op::Modulo: return operand == 0 ? gradient : -gradient * call(Op::FloorDivide, a(), b());
    case Op::Atan2: return gradient * (operand == 0 ? b() : -a()) / (a() * a() + b() * b());
    case Op::Power: return chain_power(expr, operand, gradient, value);
    default: return chain_extreme(expr, operand, gradient, value);
  }
}

Expr gelu_slope(const Expr& x) {
  const Expr share = (whole(1) + call(Op::Erf, x * number(kHalfSqrt2))) / whole(2);
  const Expr bell = call(Op::Exp, -(x * x) / whole(2));
  return share + x * bell * number(std::numbers::inv_sqrtpi * kHalfSqrt2);
}

/// The slope of lgamma: an asymptotic series after 10 steps up, and the reflection below 1/2.
Expr digamma(const Expr& x) {
  constexpr int kSteps = 10;
  constexpr std::array kSeries{-691.0 / 32760, 1.0 / 132,  -1.0 / 240,
                               1.0 / 252,      -1.0 / 120, 1.0 / 12};
  const Expr positive = call(Op::Abs, x - number(0.5)) + number(0.5);
  const Expr far = positive + whole(kSteps);
  Expr series = whole(0);
  for (const double coefficient : kSeries) {
    series = (series + number(coefficient)) / (far * far);
  }
  Expr sum = call(Op::Log, far) - number(0.5) / far - series;
  for (int step = 0; step < kSteps; ++step) {
    sum = sum - whole(1) / (positive + whole(step));
  }
  const Expr angle = number(std::numbers::pi) * (x - call(Op::Floor, x + number(0.5)));
  return sum - where(call(Op::Less, x, number(0.5)),
                     number(std::numbers::pi) * call(Op::Cos, angle) / call(Op::Sin, angle),
                     whole(0));
}

/// These use no function that a tensor's name may hide.
Expr chain_unary(const Expr& expr, const Expr& gradient, ValueOf value) {
  const auto x = [&] { return value(expr->operands[0]); };
  const auto y = [&] { return value(expr); };
  switch (expr->op) {
    case Op::Negate: return -gradient;
    case Op::Abs:
      return where(call(Op::NotEqual, x(), whole(0)),
                   gradient * where(call(Op::Less, x(), whole(0)), -whole(1), whole(1)), whole(0));
    case Op::Sqrt: return gradient / (whole(2) * y());
    case Op::Exp: return gradient * y();
    case Op::Log: return gradient / x();
    case Op::Tanh: return gradient * (whole(1) - y() * y());
    case Op::Sigmoid: return gradient * y() * (whole(1) - y());
    case Op::Sin: return gradient * call(Op::Cos, x());
    case Op::Cos: return -gradient * call(Op::Sin, x());
    case Op::Rsqrt: return gradient * number(-0.5) * y() / x();
    case Op::Expm1: return gradient * call(Op::Exp, x());
    case Op::Log1p: return gradient / (whole(1) + x());
    case Op::Log2: return gradient * number(std::numbers::log2e) / x();
    case Op::Log10: return gradient * number(std::numbers::log10e) / x();
    case Op::Sinh: return gradient * (call(Op::Exp, x()) + call(Op::Exp, -x())) / whole(2);
    case Op::Cosh: return gradient * y() * call(Op::Tanh, x());
    case Op::Silu:
      return gradient * call(Op::Sigmoid, x()) * (whole(1) + x() * call(Op::Sigmoid, -x()));
    case Op::Softplus: return gradient * call(Op::Sigmoid, x());
    case Op::Tan: return gradient * (whole(1) + y() * y());
    case Op::Asin: return gradient / call(Op::Sqrt, (whole(1) - x()) * (whole(1) + x()));
    case Op::Acos: return -gradient / call(Op::Sqrt, (whole(1) - x()) * (whole(1) + x()));
    case Op::Atan: return gradient / (whole(1) + x() * x());
    case Op::Lgamma: return gradient * digamma(x());
    case Op::Erf:
      return gradient * number(2 * std::numbers::inv_sqrtpi) * call(Op::Exp, -(x() * x()));
    case Op::Gelu: return gradient * gelu_slope(x());
    default: return gradient;
  }
}

}  // namespace

bool passes_gradient(const Node& call, int operand) {
  switch (call.op) {
    case Op::Where: return operand > 0;
    case Op::Cast: return is_inexact(call.dtype);
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide:
    case Op::Modulo:
    case Op::Power:
    case Op::Min:
    case Op::Max:
    case Op::Negate:
    case Op::Abs:
    case Op::Conj:
    case Op::Real: return true;
    default: return is_transcendental(call.op);
  }
}

Expr chain(const Expr& call, int operand, const Expr& gradient, ValueOf value) {
  return call->operands.size() == 1 ? chain_unary(call, gradient, value)
                                    : chain_binary(call, operand, gradient, value);
}

}  // namespace fibril::lang
