#include "base/op.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/math.hpp"

namespace fibril {
namespace {

using enum DTypeKind;
using Wide = std::complex<double>;

constexpr auto kOps = std::to_array<OpInfo>({
    {Op::Add, "+", 2, Precedence::Sum, Bool, Complex},
    {Op::Subtract, "-", 2, Precedence::Sum, Unsigned, Complex},
    {Op::Multiply, "*", 2, Precedence::Product, Bool, Complex},
    {Op::Divide, "/", 2, Precedence::Product, Bool, Complex},
    {Op::FloorDivide, "//", 2, Precedence::Product, Bool, Float},
    {Op::Modulo, "%", 2, Precedence::Product, Bool, Float},
    {Op::Power, "**", 2, Precedence::Power, Bool, Complex},
    {Op::Min, "min", 2, Precedence::Call, Bool, Float},
    {Op::Max, "max", 2, Precedence::Call, Bool, Float},
    {Op::And, "&", 2, Precedence::And, Bool, Signed},
    {Op::Or, "|", 2, Precedence::Or, Bool, Signed},
    {Op::Xor, "xor", 2, Precedence::Call, Bool, Signed},
    {Op::ShiftLeft, "<<", 2, Precedence::Shift, Bool, Signed},
    {Op::ShiftRight, ">>", 2, Precedence::Shift, Bool, Signed},
    {Op::Equal, "==", 2, Precedence::Comparison, Bool, Complex},
    {Op::NotEqual, "!=", 2, Precedence::Comparison, Bool, Complex},
    {Op::Less, "<", 2, Precedence::Comparison, Bool, Float},
    {Op::LessEqual, "<=", 2, Precedence::Comparison, Bool, Float},
    {Op::Greater, ">", 2, Precedence::Comparison, Bool, Float},
    {Op::GreaterEqual, ">=", 2, Precedence::Comparison, Bool, Float},
    {Op::Negate, "-", 1, Precedence::Unary, Unsigned, Complex},
    {Op::Invert, "~", 1, Precedence::Unary, Bool, Signed},
    {Op::Abs, "abs", 1, Precedence::Call, Bool, Complex},
    {Op::Conj, "conj", 1, Precedence::Call, Bool, Complex},
    {Op::Real, "real", 1, Precedence::Call, Bool, Complex},
    {Op::Imag, "imag", 1, Precedence::Call, Bool, Complex},
    {Op::Floor, "floor", 1, Precedence::Call, Bool, Float},
    {Op::Ceil, "ceil", 1, Precedence::Call, Bool, Float},
    {Op::Round, "round", 1, Precedence::Call, Bool, Float},
    {Op::Sign, "sign", 1, Precedence::Call, Unsigned, Float},
    {Op::IsNan, "isnan", 1, Precedence::Call, Bool, Complex},
    {Op::IsInf, "isinf", 1, Precedence::Call, Bool, Complex},
    {Op::Sqrt, "sqrt", 1, Precedence::Call, Bool, Complex},
    {Op::Rsqrt, "rsqrt", 1, Precedence::Call, Bool, Complex},
    {Op::Exp, "exp", 1, Precedence::Call, Bool, Complex},
    {Op::Expm1, "expm1", 1, Precedence::Call, Bool, Float},
    {Op::Log, "log", 1, Precedence::Call, Bool, Complex},
    {Op::Log1p, "log1p", 1, Precedence::Call, Bool, Float},
    {Op::Log2, "log2", 1, Precedence::Call, Bool, Float},
    {Op::Log10, "log10", 1, Precedence::Call, Bool, Complex},
    {Op::Sinh, "sinh", 1, Precedence::Call, Bool, Complex},
    {Op::Cosh, "cosh", 1, Precedence::Call, Bool, Complex},
    {Op::Tanh, "tanh", 1, Precedence::Call, Bool, Complex},
    {Op::Sigmoid, "sigmoid", 1, Precedence::Call, Bool, Complex},
    {Op::Silu, "silu", 1, Precedence::Call, Bool, Float},
    {Op::Softplus, "softplus", 1, Precedence::Call, Bool, Float},
    {Op::Sin, "sin", 1, Precedence::Call, Bool, Complex},
    {Op::Cos, "cos", 1, Precedence::Call, Bool, Complex},
    {Op::Tan, "tan", 1, Precedence::Call, Bool, Complex},
    {Op::Asin, "asin", 1, Precedence::Call, Bool, Complex},
    {Op::Acos, "acos", 1, Precedence::Call, Bool, Complex},
    {Op::Atan, "atan", 1, Precedence::Call, Bool, Complex},
    {Op::Atan2, "atan2", 2, Precedence::Call, Bool, Float},
    {Op::Lgamma, "lgamma", 1, Precedence::Call, Bool, Float},
    {Op::Erf, "erf", 1, Precedence::Call, Bool, Float},
    {Op::Gelu, "gelu", 1, Precedence::Call, Bool, Float},
    {Op::Cast, "", 1, Precedence::Call, Bool, Complex},
    {Op::Where, "where", 3, Precedence::Call, Bool, Complex},
    {Op::Narrow, "checked_int32", 1, Precedence::Call, Bool, Signed},
    {Op::Inside, "checked_subscript", 2, Precedence::Call, Bool, Signed},
    {Op::Stored, "is-stored", 1, Precedence::Call, Bool, Complex},
    {Op::Pin, "fixed-order", 1, Precedence::Call, Bool, Complex},
});
static_assert(kOps.size() == static_cast<std::size_t>(Op::Pin) + 1);

template <class Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Greater: return a > b;
    default: return a >= b;
  }
}

/// In 128 bits nothing but a product overflows, and the caller wraps the result to its type.
std::optional<__int128> apply_to_integers(Op op, __int128 a, __int128 b) {
  const auto low = [](__int128 value) { return static_cast<std::uint64_t>(value); };
  const __int128 shift = b < 0 || b > 64 ? 64 : b;
  if ((is_division(op) && b == 0) || (op == Op::Power && b < 0) ||
      (op == Op::Inside && (a < 0 || a >= b))) {
    return std::nullopt;
  }
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return low(a) * low(b);
    case Op::FloorDivide: return floor_divide(a, b);
    case Op::Modulo: return a - floor_divide(a, b) * b;
    case Op::Power: return math::whole_power(low(a), low(b));
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return shift == 64 ? 0 : low(a) << shift;
    case Op::ShiftRight: return a >> shift;
    case Op::Negate: return -a;
    case Op::Invert: return ~a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Sign: return std::clamp<__int128>(a, -1, 1);
    case Op::IsNan:
    case Op::IsInf:
    case Op::Imag: return 0;
    case Op::Inside:
    case Op::Round:
    case Op::Conj:
    case Op::Real:
    case Op::Floor:
    case Op::Ceil: return a;
    default: return compare(op, a, b);
  }
}

/// What real and complex numbers have in common.
template <class Number>
Number apply_to_numbers(Op op, Number a, Number b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Divide: return a / b;
    case Op::Negate: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Real: return std::real(a);
    case Op::Imag: return std::imag(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return math::sigmoid(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Rsqrt: return Number(1) / std::sqrt(a);
    case Op::Log10: return std::log10(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::IsNan: return std::isnan(std::real(a)) || std::isnan(std::imag(a)) ? 1 : 0;
    case Op::IsInf: return std::isinf(std::real(a)) || std::isinf(std::imag(a)) ? 1 : 0;
    case Op::Equal: return a == b ? 1 : 0;
    case Op::NotEqual: return a != b ? 1 : 0;
    default: internal_error("an operation on the wrong type");
  }
}

template <class Real>
Real apply_to_reals(Op op, Real a, Real b) {
  switch (op) {
    case Op::Multiply: return a * b;
    case Op::FloorDivide: return math::floor_quotient(a, b);
    case Op::Modulo: return math::floor_modulo(a, b);
    case Op::Power: return std::pow(a, b);
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    case Op::Conj: return a;
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sign: return std::isnan(a) ? a : static_cast<Real>((a > 0) - (a < 0));
    case Op::Expm1: return std::expm1(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Log2: return std::log2(a);
    case Op::Silu: return math::silu(a);
    case Op::Softplus: return std::max(a, Real(0)) + std::log1p(std::exp(-std::abs(a)));
    case Op::Atan2: return std::atan2(a, b);
    case Op::Lgamma: return math::log_gamma(a);
    case Op::Erf: return std::erf(a);
    case Op::Gelu: return math::gelu(a);
    default: return is_comparison(op) ? compare(op, a, b) : apply_to_numbers(op, a, b);
  }
}

Wide apply_to_complex(Op op, Wide a, Wide b) {
  switch (op) {
    case Op::Multiply:
      return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
    case Op::Power: return math::complex_power(a, b);
    case Op::Conj: return std::conj(a);
    default: return apply_to_numbers(op, a, b);
  }
}

__int128 widen(const Scalar& value) {
  if (value.dtype() == DType::UInt64) {
    return static_cast<std::uint64_t>(value.as_integer());
  }
  return value.as_integer();
}

}  // namespace

std::span<const OpInfo> all_ops() {
  return kOps;
}

const OpInfo& info_of(Op op) {
  return kOps[static_cast<std::size_t>(op)];
}

Op power_by(const Scalar& exponent) {
  constexpr double kMostFactors = 8;  // each one rounds
  const double real = exponent.as_real();
  if (exponent.as_complex().imag() != 0 || !(std::abs(real) <= kMostFactors)) {
    return Op::Power;
  }
  if (real == std::floor(real)) {
    return real >= 0 ? Op::Multiply : is_float(exponent.dtype()) ? Op::Divide : Op::Power;
  }
  return is_float(exponent.dtype()) && 2 * real == std::floor(2 * real) ? Op::Sqrt : Op::Power;
}

std::optional<Scalar> apply(Op op, DType result, std::span<const Scalar> operands) {
  const Scalar& a = operands.front();
  const Scalar& b = operands.back();
  if (op == Op::Narrow && !a.fits(result)) {
    return std::nullopt;
  }
  if (op == Op::Cast || op == Op::Narrow || op == Op::Pin) {
    return a.cast(result);
  }
  if (op == Op::Where) {
    return operands[a.is_zero() ? 2 : 1];
  }
  if (op == Op::Invert && result == DType::Bool) {
    return Scalar(a.is_zero());
  }
  if (is_complex(a.dtype())) {
    return Scalar(apply_to_complex(op, a.as_complex(), b.as_complex())).cast(result);
  }
  if (a.dtype() == DType::Float64) {
    return Scalar(apply_to_reals(op, a.as_real(), b.as_real())).cast(result);
  }
  if (is_float(a.dtype())) {
    const auto narrow = [](const Scalar& value) { return static_cast<float>(value.as_real()); };
    return Scalar(apply_to_reals(op, narrow(a), narrow(b))).cast(result);
  }
  const std::optional<__int128> value = apply_to_integers(op, widen(a), widen(b));
  if (!value) {
    return std::nullopt;
  }
  return Scalar(static_cast<std::int64_t>(*value)).cast(result);
}

Scalar combine(Op op, const Scalar& a, const Scalar& b) {
  return apply(op, a.dtype(), std::array{a, b}).value_or(a);
}

Scalar identity_of(Op op, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (op) {
    case Op::Multiply: return Scalar(1).cast(dtype);
    case Op::And: return Scalar(-1).cast(dtype);
    case Op::Min: return Scalar(kInfinity).cast(dtype);  // saturates in an integer
    case Op::Max: return Scalar(dtype == DType::Bool ? 0 : -kInfinity).cast(dtype);
    default: return Scalar(0).cast(dtype);
  }
}

Scalar repeat(Op op, const Scalar& value, std::int64_t count) {
  Scalar total = identity_of(op, value.dtype());
  for (Scalar run = value; count > 0; count /= 2, run = combine(op, run, run)) {
    if (count % 2 == 1) {
      total = combine(op, total, run);
    }
  }
  return total;
}

}  // namespace fibril
