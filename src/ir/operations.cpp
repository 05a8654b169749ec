// The operations on values, with the folding that lets compile-time flags remove code.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

#include "base/fail.hpp"
#include "base/op.hpp"
#include "ir/builder.hpp"

namespace fibril::ir {
namespace {

Value emit(Instruction instruction) {
  const auto source = std::ranges::find_if_not(instruction.operands, &Value::is_constant);
  ensure(source != instruction.operands.end(), "an instruction on constants alone");
  return source->builder->emit(std::move(instruction));
}

void unify(Value& a, Value& b) {
  const bool left_follows = a.is_constant() && (!b.is_constant() || a.type.element == DType::Int64);
  if (left_follows) {
    a = convert(a, b.type.element);
  } else if (b.is_constant()) {
    b = convert(b, a.type.element);
  }
  a = broadcast(a, std::max(a.type.lanes, b.type.lanes));
  b = broadcast(b, a.type.lanes);
  ensure(a.type == b.type, "operands of two types");
}

Op op_for(Opcode opcode) {
  switch (opcode) {
    case Opcode::Add: return Op::Add;
    case Opcode::Subtract: return Op::Subtract;
    case Opcode::Multiply: return Op::Multiply;
    case Opcode::Divide: return Op::Divide;
    case Opcode::Min: return Op::Min;
    case Opcode::Max: return Op::Max;
    case Opcode::And: return Op::And;
    case Opcode::Or: return Op::Or;
    case Opcode::Xor: return Op::Xor;
    case Opcode::ShiftLeft: return Op::ShiftLeft;
    case Opcode::ShiftRight: return Op::ShiftRight;
    case Opcode::Equal: return Op::Equal;
    case Opcode::NotEqual: return Op::NotEqual;
    case Opcode::Less: return Op::Less;
    case Opcode::LessEqual: return Op::LessEqual;
    case Opcode::Negate: return Op::Negate;
    case Opcode::Abs: return Op::Abs;
    case Opcode::Sqrt: return Op::Sqrt;
    case Opcode::Floor: return Op::Floor;
    case Opcode::Ceil: return Op::Ceil;
    default: internal_error("an opcode that does not fold");
  }
}

Value fold(Opcode opcode, Type type, const Scalar& a, const Scalar& b) {
  const bool truncates = opcode == Opcode::Divide || opcode == Opcode::Remainder;
  if (truncates && !is_float(type.element)) {
    const bool is_unsigned = type.element == DType::UInt64;
    const auto wide = [&](const Scalar& value) -> __int128 {
      return is_unsigned ? __int128{static_cast<std::uint64_t>(value.as_integer())}
                         : value.as_integer();
    };
    const __int128 result = opcode == Opcode::Divide ? wide(a) / wide(b) : wide(a) % wide(b);
    return Value(Scalar(static_cast<std::int64_t>(result)).cast(type.element), type.lanes);
  }
  return Value(apply(op_for(opcode), type.element, std::array{a, b}).value_or(a), type.lanes);
}

/// `a` with a constant `b` that makes the operation trivial.
std::optional<Value> simplify(Opcode opcode, const Value& a, const Value& b) {
  if (is_float(a.type.element) || !b.is_constant()) {
    return std::nullopt;
  }
  const bool all_ones = b.constant.same_value(identity_of(Op::And, b.type.element));
  const auto pick = [&](bool keeps_a, bool gives_b) -> std::optional<Value> {
    if (keeps_a || gives_b) {
      return keeps_a ? a : b;
    }
    return std::nullopt;
  };
  switch (opcode) {
    case Opcode::Add:
    case Opcode::Subtract:
    case Opcode::Xor:
    case Opcode::ShiftLeft:
    case Opcode::ShiftRight: return pick(b.is(0), false);
    case Opcode::Multiply: return pick(b.is(1), b.is(0));
    case Opcode::And: return pick(all_ones, b.is(0));
    case Opcode::Or: return pick(b.is(0), all_ones);
    default: return std::nullopt;
  }
}

bool commutes(Opcode opcode) {
  return opcode == Opcode::Add || opcode == Opcode::Multiply || opcode == Opcode::And ||
         opcode == Opcode::Or || opcode == Opcode::Xor;
}

Value access(Opcode opcode, const Value& pointer, Type type, const Value& mask) {
  if (mask.is_false()) {
    return Value(Scalar(0).cast(type.element), type.lanes);
  }
  return emit({.opcode = opcode, .type = type, .operands = {pointer, mask}});
}

}  // namespace

Value binary(Opcode opcode, Value a, Value b) {
  unify(a, b);
  const bool compares = opcode >= Opcode::Equal && opcode <= Opcode::LessEqual;
  const Type type = compares ? kBool.with_lanes(a.type.lanes) : a.type;
  if (a.is_constant() && b.is_constant()) {
    return fold(opcode, type, a.constant, b.constant);
  }
  if (a.is_constant() && commutes(opcode)) {
    std::swap(a, b);
  }
  if (const std::optional<Value> simple = simplify(opcode, a, b)) {
    return *simple;
  }
  return emit({.opcode = opcode, .type = type, .operands = {a, b}});
}

Value unary(Opcode opcode, const Value& a) {
  if (a.is_constant()) {
    return fold(opcode, a.type, a.constant, a.constant);
  }
  return emit({.opcode = opcode, .type = a.type, .operands = {a}});
}

Value select(const Value& condition, Value chosen, Value otherwise) {
  chosen = broadcast(chosen, std::max(chosen.type.lanes, condition.type.lanes));
  unify(chosen, otherwise);
  if (condition.is_constant()) {
    return condition.is_true() ? chosen : otherwise;
  }
  if (chosen.id == otherwise.id && chosen.constant.identical(otherwise.constant)) {
    return chosen;
  }
  return emit(
      {.opcode = Opcode::Select, .type = chosen.type, .operands = {condition, chosen, otherwise}});
}

Value multiply_add(Value a, Value b, Value addend) {
  if (!is_float(addend.type.element) || (a.is_constant() && b.is_constant())) {
    return a * b + addend;
  }
  unify(a, addend);
  unify(a, b);
  unify(a, addend);
  return emit({.opcode = Opcode::MultiplyAdd, .type = a.type, .operands = {a, b, addend}});
}

Value dot_add(Opcode opcode, const Value& a, const Value& b, const Value& addend) {
  return emit({.opcode = opcode, .type = addend.type, .operands = {a, b, addend}});
}

Value convert(const Value& value, DType element) {
  if (value.type.element == element) {
    return value;
  }
  if (value.is_constant()) {
    return Value(value.constant.cast(element), value.type.lanes);
  }
  if (element == DType::Bool) {
    return differ(value, 0);
  }
  return emit(
      {.opcode = Opcode::Convert, .type = {element, value.type.lanes}, .operands = {value}});
}

Value bitcast(const Value& value, Type type) {
  if (value.is_constant()) {
    std::int64_t bits = 0;
    value.constant.store(&bits);
    return Value(Scalar::load(type.element, &bits), type.lanes);
  }
  return emit({.opcode = Opcode::Bitcast, .type = type, .operands = {value}});
}

Value broadcast(const Value& value, int lanes) {
  if (value.type.lanes == lanes) {
    return value;
  }
  ensure(value.type.lanes == 1, "vectors of two lengths");
  if (value.is_constant()) {
    return Value(value.constant, lanes);
  }
  return emit(
      {.opcode = Opcode::Broadcast, .type = value.type.with_lanes(lanes), .operands = {value}});
}

Value compose(std::vector<Value> lanes) {
  const Value first = lanes.front();
  if (lanes.size() == 1 || std::ranges::all_of(lanes, [&](const Value& lane) {
        return lane.is_constant() && lane.constant.identical(first.constant);
      })) {
    return broadcast(first, static_cast<int>(lanes.size()));
  }
  const Type type = first.type.with_lanes(static_cast<int>(lanes.size()));
  return emit({.opcode = Opcode::Compose, .type = type, .operands = std::move(lanes)});
}

Value shuffle(const Value& a, const Value& b, std::vector<int> lanes) {
  const Type type = a.type.with_lanes(static_cast<int>(lanes.size()));
  if (a.is_constant() && b.is_constant() && a.constant.identical(b.constant)) {
    return Value(a.constant, type.lanes);
  }
  return emit(
      {.opcode = Opcode::Shuffle, .type = type, .operands = {a, b}, .lanes = std::move(lanes)});
}

Value extract(const Value& value, int first, int count) {
  if (value.type.lanes == 1) {
    return broadcast(value, count);
  }
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return shuffle(value, value, std::move(lanes));
}

Value offset(const Value& pointer, const Value& index, std::size_t item_bytes) {
  if (index.is(0)) {
    return pointer;
  }
  return emit({.opcode = Opcode::Offset,
               .type = kPointer,
               .operands = {pointer, index},
               .immediate = static_cast<std::int64_t>(item_bytes)});
}

Value load(const Value& pointer, Type type, const Value& mask) {
  return access(Opcode::Load, pointer, type, mask);
}

Value load_input(const Value& pointer, Type type, const Value& mask) {
  return access(Opcode::LoadInput, pointer, type, mask);
}

void store(const Value& pointer, const Value& value, const Value& mask) {
  Builder& builder = *pointer.builder;
  const bool is_uniform = mask.type.lanes == 1;
  builder.when(is_uniform ? mask : true, [&] {
    builder.emit_effect(
        {.opcode = Opcode::Store, .operands = {pointer, value, is_uniform ? true : mask}});
  });
}

void stream(const Value& pointer, const Value& value) {
  const int part = 16 / static_cast<int>(size_of(value.type.element));
  for (int lane = 0; lane < value.type.lanes; lane += part) {
    pointer.builder->emit_effect({.opcode = Opcode::Stream,
                                  .operands = {offset(pointer, lane, size_of(value.type.element)),
                                               extract(value, lane, part)}});
  }
}

void prefetch(const Value& pointer) {
  pointer.builder->emit_effect({.opcode = Opcode::Prefetch, .operands = {pointer}});
}

Value call_pointer(const Value& function, Type result, std::vector<Value> arguments) {
  arguments.insert(arguments.begin(), function);
  return emit({.opcode = Opcode::CallPointer, .type = result, .operands = std::move(arguments)});
}

Value Array::address(const Value& index) const {
  return offset(pointer, index, size_of(element));
}

Value Array::operator[](const Value& index) const {
  const Opcode opcode = is_input ? Opcode::LoadInput : Opcode::Load;
  return convert(access(opcode, address(index), {element}, true), DType::Int64);
}

std::vector<Value> Array::read_each(const Value& first, int count) const {
  const auto bytes = static_cast<int>(size_of(element));
  const int together =
      count * bytes % 8 == 0 && std::endian::native == std::endian::little ? 8 / bytes : 1;
  const Array run{address(first), together > 1 ? DType::UInt64 : element, is_input};
  std::vector<Value> items;
  items.reserve(count);
  for (int at = 0; at < count; at += together) {
    const Value word = run[at / together];
    for (int part = 0; part < together; ++part) {
      items.push_back(together > 1
                          ? (word >> (8 * bytes * part)) & ((std::int64_t{1} << 8 * bytes) - 1)
                          : word);
    }
  }
  return items;
}

void Array::set(const Value& index, const Value& value) const {
  store(address(index), convert(value, element));
}

}  // namespace fibril::ir
