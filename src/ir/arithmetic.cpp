// Computing with numbers: each operation of the language, for each kind of dtype.

#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.hpp"
#include "base/half.hpp"
#include "ir/functions.hpp"
#include "ir/number.hpp"

namespace fibril::ir {
namespace {

Value compare(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::Equal: return equal(a, b);
    case Op::NotEqual: return differ(a, b);
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Greater: return a > b;
    default: return a >= b;
  }
}

/// Calls the run-time library once per lane. Its functions are named for the operation and type.
Value call_each_lane(Builder& builder, Op op, std::string_view variant,
                     const std::vector<Value>& arguments) {
  const std::string name = fmt::format("{} {}", info_of(op).spelling, variant);
  std::vector<Value> results;
  for (int lane = 0; lane < arguments[0].type.lanes; ++lane) {
    std::vector<Value> scalars;
    scalars.reserve(arguments.size());
    for (const Value& argument : arguments) {
      scalars.push_back(extract(argument, lane));
    }
    results.push_back(builder.call(name, scalars[0].type, scalars));
  }
  return compose(std::move(results));
}

Value floor_division(Op op, const Value& a, const Value& b) {
  const bool is_signed = kind_of(a.type.element) == DTypeKind::Signed;
  const auto divisor = static_cast<std::uint64_t>(b.is_constant() ? b.constant.as_integer() : 0);
  if (std::has_single_bit(divisor) && b.constant.as_real() > 0) {
    return op == Op::Modulo ? a & (b - 1) : a >> std::countr_zero(divisor);
  }
  // The processor traps on a division by zero, and on the lowest integer divided by -1.
  const Value negates = is_signed ? equal(b, -1) : false;
  const Value safe = select(equal(b, 0) | negates, 1, b);
  const Value rest = a % safe;
  const Value borrows = is_signed ? differ(rest, 0) & ((rest ^ safe) < 0) : false;
  if (op == Op::Modulo) {
    return select(borrows, rest + safe, rest);
  }
  return select(negates, 0 - a, a / safe - convert(borrows, a.type.element));
}

/// A shift by the width or more, or by a negative count, shifts everything out.
Value shift(Op op, const Value& a, const Value& count) {
  const auto last_bit = static_cast<int>(8 * size_of(a.type.element)) - 1;
  const Value within = (count >= 0) & (count <= last_bit);
  const Value safe = select(within, count, last_bit);
  if (op == Op::ShiftRight && kind_of(a.type.element) == DTypeKind::Signed) {
    return a >> safe;
  }
  return select(within, op == Op::ShiftLeft ? a << safe : a >> safe, 0);
}

Value apply_to_integers(Builder& builder, Op op, const Value& a, const Value& b) {
  const DType element = a.type.element;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::FloorDivide:
    case Op::Modulo: return floor_division(op, a, b);
    case Op::Power: {
      const std::vector wide{convert(a, DType::UInt64), convert(b, DType::UInt64)};
      return b.is(2) ? a * a : convert(call_each_lane(builder, op, "uint64", wide), element);
    }
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op, a, b);
    case Op::Negate: return 0 - a;
    case Op::Invert: return a ^ -1;
    case Op::Abs: return kind_of(element) == DTypeKind::Signed ? max(a, 0 - a) : a;
    case Op::Imag: return a & 0;
    default: return a;
  }
}

/// NaN wins. With a constant on the right, one comparison decides.
Value extreme(Op op, const Value& a, const Value& b) {
  if (b.is_constant() && equal(b, b).is_true()) {
    return select(op == Op::Min ? b <= a : a <= b, b, a);
  }
  // The inner choice is one instruction on x86.
  return select(differ(a, a), a, select(op == Op::Min ? a < b : a > b, a, b));
}

Value apply_to_reals(Builder& builder, Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Min:
    case Op::Max: return extreme(op, a, b);
    case Op::Negate: return unary(Opcode::Negate, a);
    case Op::Abs: return unary(Opcode::Abs, a);
    case Op::Sqrt: return unary(Opcode::Sqrt, a);
    case Op::Floor: return unary(Opcode::Floor, a);
    case Op::Ceil: return unary(Opcode::Ceil, a);
    case Op::Conj:
    case Op::Real: return a;
    case Op::Imag: return Value(Scalar(0).cast(a.type.element), a.type.lanes);
    default: break;
  }
  if (op == Op::Power && b.is(2)) {
    return a * a;
  }
  if (is_transcendental(op) && !calls_library(op, a.type.element)) {
    // An instruction needs a builder, which a constant does not have.
    return emit_activation(op, a.is_constant() ? builder.variable(a).get() : a);
  }
  return call_each_lane(builder, op, name_of(a.type.element),
                        info_of(op).arity == 1 ? std::vector{a} : std::vector{a, b});
}

Number call_complex(Builder& builder, Op op, const Number& a, const Number& b) {
  std::vector<Value> parts;
  for (const Value& part : {a.real, a.imaginary, b.real, b.imaginary}) {
    parts.push_back(convert(part, DType::Float64));
  }
  return {DType::Complex128, call_each_lane(builder, op, "real", parts),
          call_each_lane(builder, op, "imaginary", parts)};
}

Number apply_to_complex(Builder& builder, Op op, const Number& a, const Number& b) {
  const DType dtype = a.dtype;
  const DType part = real_part_of(dtype);
  switch (op) {
    case Op::Add: return {dtype, a.real + b.real, a.imaginary + b.imaginary};
    case Op::Subtract: return {dtype, a.real - b.real, a.imaginary - b.imaginary};
    case Op::Multiply:
      return {dtype, a.real * b.real - a.imaginary * b.imaginary,
              a.real * b.imaginary + a.imaginary * b.real};
    case Op::Negate:
      return {dtype, unary(Opcode::Negate, a.real), unary(Opcode::Negate, a.imaginary)};
    case Op::Conj: return {dtype, a.real, unary(Opcode::Negate, a.imaginary)};
    case Op::Real: return {part, a.real};
    case Op::Imag: return {part, a.imaginary};
    case Op::Equal: return {DType::Bool, equal(a.real, b.real) & equal(a.imaginary, b.imaginary)};
    case Op::NotEqual:
      return {DType::Bool, differ(a.real, b.real) | differ(a.imaginary, b.imaginary)};
    default: return call_complex(builder, op, a, b);
  }
}

}  // namespace

Number apply(Builder& builder, Op op, DType result, std::span<const Number> operands) {
  if (op == Op::Cast || op == Op::Narrow || op == Op::Pin) {
    return cast(operands[0], result);
  }
  if (op == Op::Where) {
    return select(operands[0].real, operands[1], operands[2]);
  }
  const int lanes = std::max(operands.front().lanes(), operands.back().lanes());
  const Number a = broadcast(operands.front(), lanes);
  const Number b = broadcast(operands.back(), lanes);
  if (is_complex(a.dtype)) {
    return cast(apply_to_complex(builder, op, a, b), result);
  }
  if (is_comparison(op)) {
    return {result, compare(op, a.real, b.real)};
  }
  if (is_float(a.dtype)) {
    return cast({register_type(a.dtype), apply_to_reals(builder, op, a.real, b.real)}, result);
  }
  return {result, apply_to_integers(builder, op, a.real, b.real)};
}

Value has_no_value(Op op, const Number& right) {
  if (op == Op::Narrow) {
    return differ(convert(convert(right.real, DType::Int32), DType::Int64), right.real);
  }
  return op == Op::Power ? right.real < 0 : equal(right.real, 0);
}

Number multiply_add(const Number& a, const Number& b, const Number& addend) {
  ensure(!is_half(a.dtype), "a sum in 16 bits");
  if (!is_complex(a.dtype)) {
    return {a.dtype, multiply_add(a.real, b.real, addend.real)};
  }
  const Value negated = unary(Opcode::Negate, a.imaginary);
  return {a.dtype, multiply_add(a.real, b.real, multiply_add(negated, b.imaginary, addend.real)),
          multiply_add(a.real, b.imaginary, multiply_add(a.imaginary, b.real, addend.imaginary))};
}

Number reduce_lanes(Builder& builder, Op op, Number number) {
  for (int half = number.lanes() / 2; half > 0; half /= 2) {
    number = apply(builder, op, number.dtype,
                   std::array{extract(number, 0, half), extract(number, half, half)});
  }
  return number;
}

}  // namespace fibril::ir
