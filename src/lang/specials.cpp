#include "lang/specials.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/cpu.hpp"
#include "tensor/copies.hpp"

namespace fibril::lang {
namespace {

bool is_finite(Specials a) {
  return !a.nan && !a.plus_infinity && !a.minus_infinity;
}

Specials of_type(DType dtype) {
  return is_complex(dtype) ? Specials{}
                           : Specials{false, false, false, kind_of(dtype) == DTypeKind::Signed};
}

Specials either(Specials a, Specials b) {
  return {a.nan || b.nan, a.plus_infinity || b.plus_infinity, a.minus_infinity || b.minus_infinity,
          a.negative || b.negative};
}

Specials negated(Specials a) {
  return {a.nan, a.minus_infinity, a.plus_infinity, true};
}

Specials added(Specials a, Specials b) {
  Specials sum = either(a, b);
  sum.nan |= (a.plus_infinity && b.minus_infinity) || (a.minus_infinity && b.plus_infinity);
  return sum;
}

/// Scaling by a positive literal keeps everything as it is.
Specials product(const Node& call, Specials a, Specials b) {
  const auto is_scale = [](const Expr& factor, Specials own) {
    return factor->kind == Kind::Literal && is_finite(own) && factor->value.as_real() > 0;
  };
  const bool multiplies = call.op == Op::Multiply;
  const bool is_scaled = call.kind == Kind::Call && (is_scale(call.operands[1], b) ||
                                                     (multiplies && is_scale(call.operands[0], a)));
  return is_scaled || (multiplies && is_finite(either(a, b))) ? either(a, b) : Specials{};
}

template <class Real>
FIBRIL_MULTIVERSION Specials scan(const Real* values, std::int64_t count) {
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  int found = 0;
  const auto take = [&](Real value) {
    found |= (std::isnan(value) ? 1 : 0) | (value == kInfinity ? 2 : 0) |
             (value == -kInfinity ? 4 : 0) | (value < 0 ? 8 : 0);
  };
  constexpr std::int64_t kTogether =
      256;  // a fixed length is vectorised at any level of optimisation
  std::int64_t done = 0;
  for (; done + kTogether <= count; done += kTogether) {
    for (std::int64_t at = 0; at < kTogether; ++at) {
      take(values[done + at]);
    }
  }
  std::for_each(values + done, values + count, take);
  return {(found & 1) != 0, (found & 2) != 0, (found & 4) != 0, (found & 8) != 0};
}

}  // namespace

Specials specials_of(const Scalar& value) {
  const double real = value.as_real();
  return {std::isnan(real), std::isinf(real) && real > 0, std::isinf(real) && real < 0, real < 0};
}

Specials specials_of(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    return of_type(tensor.dtype());
  }
  const auto look = [&] {
    const DType dtype = promote(tensor.dtype(), DType::Float32);
    const Tensor packed = tensor.as_format(tensor.format()).as_type(dtype);
    return either(specials_of(tensor.fill()),
                  dtype == DType::Float32
                      ? scan(packed.values().as<float>().data(), packed.nnz())
                      : scan(packed.values().as<double>().data(), packed.nnz()));
  };
  const std::shared_ptr<const Specials> known = kept<Specials>(tensor, {"specials"}, look);
  return known ? *known : look();
}

Specials specials_of(const Expr& expr, const std::vector<TensorType>& tensors) {
  if (!is_float(expr->dtype)) {
    return of_type(expr->dtype);
  }
  if (expr->kind == Kind::Literal) {
    return specials_of(expr->value);
  }
  if (expr->kind == Kind::Access) {
    return tensors[expr->id].specials;
  }
  if (is_scan(*expr) || expr->kind == Kind::Select) {
    return {};
  }
  const bool is_unary = expr->operands.size() == 1;
  const Specials b = specials_of(expr->operands.back(), tensors);
  const Specials a = is_unary ? b : specials_of(expr->operands.end()[-2], tensors);
  switch (expr->op) {
    case Op::Add: return added(a, b);
    case Op::Subtract: return added(a, negated(b));
    case Op::Negate: return negated(a);
    case Op::Min:
    case Op::Max: return either(a, is_unary ? specials_of(identity_of(expr->op, expr->dtype)) : b);
    case Op::Cast:
    case Op::Pin:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Where: return either(a, b);
    case Op::Abs: return {a.nan, a.plus_infinity || a.minus_infinity, false, false};
    case Op::Exp: return {a.nan, true, false, false};
    case Op::Sqrt: return {a.nan || a.negative, a.plus_infinity, false, false};
    case Op::Log: return {a.nan || a.negative, a.plus_infinity, true, true};
    case Op::Sign:
    case Op::Atan:
    case Op::Tanh:
    case Op::Sigmoid:
    case Op::Erf: return {a.nan, false, false, a.negative};
    case Op::Divide:
    case Op::Multiply: return product(*expr, a, b);
    default: return {};
  }
}

}  // namespace fibril::lang
