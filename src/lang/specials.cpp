#include "lang/specials.hpp"

#include <cmath>
#include <limits>

#include "base/cpu.hpp"

namespace fibril::lang {
namespace {

constexpr Specials kNone{false, false, false};

Specials either(Specials a, Specials b) {
  return {a.nan || b.nan, a.plus_infinity || b.plus_infinity, a.minus_infinity || b.minus_infinity};
}

Specials negated(Specials a) {
  return {a.nan, a.minus_infinity, a.plus_infinity};
}

Specials added(Specials a, Specials b) {
  Specials sum = either(a, b);
  sum.nan |= (a.plus_infinity && b.minus_infinity) || (a.minus_infinity && b.plus_infinity);
  return sum;
}

template <class Real>
FIBRIL_MULTIVERSION Specials scan(const Real* values, std::int64_t count) {
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  int found = 0;
  for (std::int64_t at = 0; at < count; ++at) {
    const Real value = values[at];
    found |=
        (std::isnan(value) ? 1 : 0) | (value == kInfinity ? 2 : 0) | (value == -kInfinity ? 4 : 0);
  }
  return {(found & 1) != 0, (found & 2) != 0, (found & 4) != 0};
}

}  // namespace

Specials specials_of(const Scalar& value) {
  const double real = value.as_real();
  return {std::isnan(real), std::isinf(real) && real > 0, std::isinf(real) && real < 0};
}

Specials specials_of(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    return is_complex(tensor.dtype()) ? Specials{} : kNone;
  }
  const DType dtype = promote(tensor.dtype(), DType::Float32);
  const Tensor packed = tensor.as_format(tensor.format()).as_type(dtype);
  return either(specials_of(tensor.fill()),
                dtype == DType::Float32 ? scan(packed.values().as<float>().data(), packed.nnz())
                                        : scan(packed.values().as<double>().data(), packed.nnz()));
}

Specials specials_of(const Expr& expr, const std::vector<TensorType>& tensors) {
  if (!is_float(expr->dtype)) {
    return is_complex(expr->dtype) ? Specials{} : kNone;
  }
  if (expr->kind == Kind::Literal) {
    return specials_of(expr->value);
  }
  if (expr->kind == Kind::Access) {
    return tensors[expr->id].specials;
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
    case Op::Where: return either(a, b);
    case Op::Abs:
    case Op::Multiply: return either(a, b) == kNone ? kNone : Specials{};
    default: return {};
  }
}

}  // namespace fibril::lang
