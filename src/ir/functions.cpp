#include "ir/functions.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "ir/number.hpp"

namespace fibril::ir {
namespace {

struct Precision {
  DType bits;  // the integer of the same width
  int fraction_bits;
  int exponent_bias;
  double limit;  // beyond it, exp is 0 or infinite
};

Precision precision_of(const Value& x) {
  return x.type.element == DType::Float32 ? Precision{DType::Int32, 23, 127, 110}
                                          : Precision{DType::Int64, 52, 1023, 750};
}

Value real(double number) {
  return Value(Scalar(number));
}

/// NaN passes through.
Value at_most(const Value& x, double limit) {
  return select(x > real(limit), real(limit), x);
}

Value at_least(const Value& x, double limit) {
  return select(x < real(limit), real(limit), x);
}

/// By Horner's rule. The constant term comes first.
Value polynomial(const Value& x, std::span<const double> coefficients) {
  Value sum = convert(real(coefficients.back()), x.type.element);
  for (std::size_t at = coefficients.size() - 1; at-- > 0;) {
    sum = multiply_add(x, sum, convert(real(coefficients[at]), x.type.element));
  }
  return sum;
}

/// exp(x) as exp(small) * 2^whole, with |small| below 0.35.
struct Reduced {
  Value small;
  Value whole;
  Value exponent;  ///< `whole` as an integer
};

/// `x` must be within the precision's limit. `low` is a small addition to it.
Reduced reduce(const Value& x, const std::optional<Value>& low = std::nullopt) {
  // So short that its product with any exponent is exact, with or without a fused multiply-add.
  constexpr double kLogHigh = 0x1.62ep-1;
  constexpr double kLogLow = 3.1946184945309417232e-05;
  const Precision precision = precision_of(x);
  // Adding 1.5 * 2^fraction_bits rounds to a whole number, which lands in the low bits.
  const Value rounder = convert(real(std::ldexp(1.5, precision.fraction_bits)), x.type.element);
  const Value shifted = multiply_add(x, real(std::numbers::log2e), rounder);
  const Value whole = shifted - rounder;
  Value small = multiply_add(whole, real(-kLogLow), multiply_add(whole, real(-kLogHigh), x));
  small = low ? small + *low : small;
  return {small, whole,
          bitcast(shifted, {precision.bits, x.type.lanes}) - bitcast(rounder, {precision.bits})};
}

/// (exp(small) - 1 - small) / small^2
Value curvature(const Value& small) {
  // The least relative error of exp for this degree: 3e-9.
  constexpr std::array kSingle{0.4999999305, 0.1666651479, 0.04166845679, 0.008369418836,
                               0.00138131445};
  constexpr int kDoubleTerms = 13;
  std::vector<double> series{0.5};
  for (int term = 3; term <= kDoubleTerms; ++term) {
    series.push_back(series.back() / term);
  }
  return small.type.element == DType::Float32 ? polynomial(small, kSingle)
                                              : polynomial(small, series);
}

Value exp_of_small(const Value& small) {
  return multiply_add(small, multiply_add(small, curvature(small), real(1)), real(1));
}

Value power_of_two(const Value& exponent, const Value& like) {
  const Precision precision = precision_of(like);
  return bitcast((exponent + precision.exponent_bias) << precision.fraction_bits, like.type);
}

Value scale(const Value& x, const Reduced& by) {
  return x.builder->emit(
      {.opcode = Opcode::Scale, .type = x.type, .operands = {x, by.whole, by.exponent}});
}

Value emit_exp(const Value& x) {
  const double limit = precision_of(x).limit;
  const Reduced reduced = reduce(at_least(at_most(x, limit), -limit));
  return scale(exp_of_small(reduced.small), reduced);
}

/// Beyond this, 1 is lost beside exp(x).
constexpr double kSaturated = 40;

/// exp(x) - 1 without cancelling, for x within `kSaturated`.
Value growth_of(const Value& x) {
  const Reduced reduced = reduce(x);
  const Value power = power_of_two(reduced.exponent, x);
  const Value& small = reduced.small;
  return multiply_add(multiply_add(small * small, curvature(small), small), power, power - 1);
}

Value emit_expm1(const Value& x) {
  const Value growth = growth_of(at_least(at_most(x, kSaturated), -kSaturated));
  return select(x > real(kSaturated), emit_exp(x), select(equal(x, 0), x, growth));
}

Value emit_tanh(const Value& x) {
  const Value growth = growth_of(at_most(unary(Opcode::Abs, x), kSaturated / 2) * 2);
  return with_sign_of(growth / (growth + 2), x);
}

/// exp(|x|) / 2, which is finite a little further than exp is.
Value half_exp(const Value& x) {
  const Reduced reduced = reduce(at_most(unary(Opcode::Abs, x), precision_of(x).limit));
  return scale(exp_of_small(reduced.small) * real(0.5), reduced);
}

Value emit_cosh(const Value& x) {
  const Value half = half_exp(x);
  return half + real(0.25) / half;
}

Value emit_sinh(const Value& x) {
  const Value size = unary(Opcode::Abs, x);
  const Value growth = growth_of(at_most(size, kSaturated));
  return with_sign_of(
      select(size > real(kSaturated), half_exp(x), (growth + growth / (growth + 1)) * real(0.5)),
      x);
}

/// The logarithm of the rounded sum, corrected for that rounding.
Value emit_log1p(Builder& builder, const Value& x) {
  const Value sum = x + 1;
  const Value correction = (x - (sum - 1)) / sum;
  const Value logarithm = call_vector(builder, "log", {sum});
  return select(equal(sum, 1), x, logarithm + select(equal(correction, correction), correction, 0));
}

Value emit_sigmoid(const Value& x) {
  const Value decay = emit_exp(unary(Opcode::Negate, unary(Opcode::Abs, x)));
  return select(x < 0, decay, 1) / (decay + 1);
}

constexpr double kVanished = 15;

/// The normal distribution's tail beyond s is exp(-s^2/2) t p(t), with t = 1 / (1 + s/4). This is
/// t p(t), for a float32.
Value tail_factor(const Value& s) {
  // A least-squares fit on Chebyshev points for s up to `kVanished`, with relative error 1e-8.
  constexpr std::array kTail{0.09974406013,  0.09956482923, 0.09493268488, 0.07464977141,
                             0.07916622011,  0.02638292952, 0.01229580378, 0.06356004799,
                             -0.06778309785, 0.01748675576};
  const Value t = 4 / (s + 4);
  return t * polynomial(t, kTail);
}

/// erfc(x) exp(x^2), for a float64 from 0.75 to 6.
Value scaled_erfc(const Value& x) {
  // A fit on Chebyshev points, with error 3e-17.
  constexpr std::array kFit{
      0.25539567631050575,     -0.4271858474139578,    0.24165819424247723,
      -0.07897858101585581,    0.00373289240321693,    0.0069974617469902,
      -0.0008471432075872637,  -0.000981977249779317,  4.355477848530409e-05,
      0.0001743645979814661,   2.7533899613496407e-05, -2.7610081337225537e-05,
      -1.4014992630535587e-05, 1.544595524834303e-06,  3.9213363810924034e-06,
      7.762503991169905e-07,   -6.739974744063357e-07};
  return polynomial((x - 2) / (x + 2), kFit);
}

Value emit_erf(const Value& x) {
  constexpr double kSeriesEnd = 0.75;
  constexpr double kFlat = 6;
  const bool is_single = x.type.element == DType::Float32;
  std::vector<double> series;
  double term = 2 * std::numbers::inv_sqrtpi;
  for (int power = 0; power < (is_single ? 9 : 15); term /= -++power) {
    series.push_back(term / (2 * power + 1));
  }
  const Value size = at_most(unary(Opcode::Abs, x), kFlat);
  const Value scaled =
      is_single ? tail_factor(size * real(std::numbers::sqrt2)) * 2 : scaled_erfc(size);
  const Value tail = scaled * exp_of_nonpositive(unary(Opcode::Negate, size * size));
  return with_sign_of(
      select(size < real(kSeriesEnd), size * polynomial(size * size, series), 1 - tail), x);
}

Value emit_single_gelu(const Value& x) {
  constexpr int kHighBits = ~0xfff;  // 12 bits of a float32, whose square is exact
  const Value size = at_most(unary(Opcode::Abs, x), kVanished);
  const Value high = bitcast(bitcast(size, {DType::Int32, x.type.lanes}) & kHighBits, x.type);
  const Reduced reduced =
      reduce(high * high * real(-0.5), (high - size) * (high + size) * real(0.5));
  const Value loss = scale(size * tail_factor(size) * exp_of_small(reduced.small), reduced);
  return select(x < 0, unary(Opcode::Negate, loss), x - loss);
}

/// x * share, where a share of 0 cancels an infinity.
Value gated(const Value& x, const Value& share) {
  return select(equal(share, 0), unary(Opcode::Negate, share), x * share);
}

}  // namespace

Value with_sign_of(const Value& magnitude, const Value& like) {
  const Type bits{precision_of(like).bits, like.type.lanes};
  const Value sign = bitcast(like, bits) ^ bitcast(unary(Opcode::Abs, like), bits);
  return bitcast(bitcast(magnitude, bits) | sign, like.type);
}

Value round_to_even(const Value& x) {
  const Value whole = convert(real(std::ldexp(1.0, precision_of(x).fraction_bits)), x.type.element);
  const Value size = unary(Opcode::Abs, x);
  return with_sign_of(select(size < whole, (size + whole) - whole, size), x);
}

Value call_vector(Builder& builder, std::string_view function, std::vector<Value> arguments) {
  const Type type = arguments[0].type;
  return builder.call(std::string(kVectorCall).append(function), type, std::move(arguments));
}

Value exp_of_nonpositive(const Value& x) {
  if (x.type.element != DType::Float32) {
    return emit_exp(x);
  }
  // The least relative error of 2^y from -1/2 to 1/2 for degree 5 with a constant term of 1: 1e-7.
  constexpr std::array kFit{1.0,           0.6931469776,   0.2402224208,
                            0.05550733746, 0.009671512967, 0.001326472737};
  const Precision precision = precision_of(x);
  const Value inside = at_least(x, -precision.exponent_bias * std::numbers::ln2);
  // Adding this rounds, and leaves the biased exponent in the low bits.
  const Value shifter = convert(
      real(std::ldexp(1.0, precision.fraction_bits) + precision.exponent_bias), x.type.element);
  const Value shifted = multiply_add(inside, real(std::numbers::log2e), shifter);
  const Value power =
      bitcast(bitcast(shifted, {precision.bits, x.type.lanes}) << precision.fraction_bits, x.type);
  return polynomial(multiply_add(inside, real(std::numbers::log2e), shifter - shifted), kFit) *
         power;
}

bool calls_library(Op op, DType dtype) {
  if (is_complex(dtype)) {
    return (is_transcendental(op) && op != Op::Exp) || op == Op::Power;
  }
  return op == Op::Power && !is_float(dtype);
}

Value emit_function(Builder& builder, Op op, const Value& x) {
  const bool is_single = x.type.element == DType::Float32;
  switch (op) {
    case Op::Sqrt: return unary(Opcode::Sqrt, x);
    case Op::Rsqrt: return 1 / unary(Opcode::Sqrt, x);
    case Op::Exp: return emit_exp(x);
    case Op::Expm1: return emit_expm1(x);
    case Op::Log1p: return emit_log1p(builder, x);
    case Op::Sinh: return emit_sinh(x);
    case Op::Cosh: return emit_cosh(x);
    case Op::Tanh: return emit_tanh(x);
    case Op::Sigmoid: return emit_sigmoid(x);
    case Op::Silu: return gated(x, emit_sigmoid(x));
    case Op::Softplus:
      return at_least(x, 0) +
             emit_log1p(builder, emit_exp(unary(Opcode::Negate, unary(Opcode::Abs, x))));
    case Op::Erf: return emit_erf(x);
    case Op::Gelu:
      return is_single ? emit_single_gelu(x)
                       : gated(x, call_vector(builder, "erfc", {x / real(-std::numbers::sqrt2)}) *
                                      real(0.5));
    default: return call_vector(builder, info_of(op).spelling, {x});
  }
}

}  // namespace fibril::ir
