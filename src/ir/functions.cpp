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

/// From exp(2|x|) - 1, which is formed without cancelling.
Value emit_tanh(const Value& x) {
  constexpr double kSaturated = 20;
  const Value size = unary(Opcode::Abs, x);
  const Reduced reduced = reduce(at_most(size, kSaturated) * 2);
  const Value power = power_of_two(reduced.exponent, x);
  const Value& small = reduced.small;
  const Value rest = multiply_add(small * small, curvature(small), small);
  const Value growth = multiply_add(rest, power, power - 1);
  const Type bits{precision_of(x).bits, x.type.lanes};
  const Value sign = bitcast(x, bits) ^ bitcast(size, bits);
  return bitcast(bitcast(growth / (growth + 2), bits) | sign, x.type);
}

Value emit_sigmoid(const Value& x) {
  const Value decay = emit_exp(unary(Opcode::Negate, unary(Opcode::Abs, x)));
  return select(x < 0, decay, 1) / (decay + 1);
}

/// The normal distribution's tail beyond s is exp(-s^2/2) t p(t), with t = 1 / (1 + s/4).
Value emit_gelu(const Value& x) {
  constexpr double kVanished = 15;
  // A least-squares fit on Chebyshev points for s up to `kVanished`, with relative error 1e-8.
  constexpr std::array kTail{0.09974406013,  0.09956482923, 0.09493268488, 0.07464977141,
                             0.07916622011,  0.02638292952, 0.01229580378, 0.06356004799,
                             -0.06778309785, 0.01748675576};
  constexpr int kHighBits = ~0xfff;  // 12 bits of a float32, whose square is exact
  const Value size = at_most(unary(Opcode::Abs, x), kVanished);
  const Value high = bitcast(bitcast(size, {DType::Int32, x.type.lanes}) & kHighBits, x.type);
  const Reduced reduced =
      reduce(high * high * real(-0.5), (high - size) * (high + size) * real(0.5));
  const Value t = 4 / (size + 4);
  const Value loss = scale(size * t * polynomial(t, kTail) * exp_of_small(reduced.small), reduced);
  return select(x < 0, unary(Opcode::Negate, loss), x - loss);
}

}  // namespace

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
  if (is_float(dtype) && (op == Op::Exp || op == Op::Tanh || op == Op::Sigmoid || op == Op::Sqrt)) {
    return false;
  }
  return op == Op::Gelu ? register_type(dtype) != DType::Float32
                        : is_transcendental(op) || op == Op::Power;
}

Value emit_activation(Op op, const Value& x) {
  switch (op) {
    case Op::Exp: return emit_exp(x);
    case Op::Tanh: return emit_tanh(x);
    case Op::Sigmoid: return emit_sigmoid(x);
    default: return emit_gelu(x);
  }
}

}  // namespace fibril::ir
