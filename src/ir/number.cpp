// Moving numbers: constants, lanes, memory and casts.

#include "ir/number.hpp"

#include "base/half.hpp"

namespace fibril::ir {
namespace {

/// The element type of a part in memory.
DType memory_type(DType dtype) {
  if (dtype == DType::Bool) {
    return DType::UInt8;
  }
  return dtype == DType::BFloat16 ? DType::UInt16 : real_part_of(dtype);
}

Value bfloat_bits(const Value& value) {
  const Value bits = bitcast(value, {DType::UInt32, value.type.lanes});
  const Value rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return convert(select(differ(value, value), 0x7fc0, rounded >> 16), DType::UInt16);
}

Value from_bfloat_bits(const Value& bits) {
  return bitcast(convert(bits, DType::UInt32) << 16, {DType::Float32, bits.type.lanes});
}

/// A float32 from which a second rounding, to 16 bits, gives what one rounding would have.
Value round_to_odd(const Value& wide) {
  const Value nearest = convert(wide, DType::Float32);
  const Value back = convert(nearest, DType::Float64);
  const Value bits = bitcast(nearest, {DType::UInt32, wide.type.lanes});
  const Value overshot = unary(Opcode::Abs, wide) < unary(Opcode::Abs, back);
  const Value truncated = bits - convert(overshot, DType::UInt32);
  return bitcast(truncated | convert(differ(back, wide), DType::UInt32), nearest.type);
}

Value round_to_half(const Value& value, DType dtype) {
  const Value single =
      value.type.element == DType::Float32 ? value : round_to_odd(convert(value, DType::Float64));
  if (dtype == DType::BFloat16) {
    return from_bfloat_bits(bfloat_bits(single));
  }
  return convert(convert(single, DType::Float16), DType::Float32);
}

/// `pick(0)`, `pick(1)`, ... for `count` lanes.
std::vector<int> lane_list(int count, FunctionRef<int(int)> pick) {
  std::vector<int> lanes(count);
  for (int lane = 0; lane < count; ++lane) {
    lanes[lane] = pick(lane);
  }
  return lanes;
}

/// The mask for the interleaved parts of complex numbers.
Value paired_mask(const Value& mask) {
  if (mask.type.lanes == 1) {
    return mask;
  }
  return shuffle(mask, mask, lane_list(2 * mask.type.lanes, [](int lane) { return lane / 2; }));
}

}  // namespace

DType register_type(DType dtype) {
  return is_half(dtype) ? DType::Float32 : real_part_of(dtype);
}

Number constant_number(const Scalar& value) {
  const DType element = register_type(value.dtype());
  Number number{value.dtype(), Value(value.cast(element))};
  if (is_complex(value.dtype())) {
    number.imaginary = Value(Scalar(value.as_complex().imag()).cast(element));
  }
  return number;
}

Number map_parts(const Number& number, FunctionRef<Value(const Value&)> change) {
  Number changed{number.dtype, change(number.real)};
  if (is_complex(number.dtype)) {
    changed.imaginary = change(number.imaginary);
  }
  return changed;
}

Number select(const Value& condition, const Number& chosen, const Number& otherwise) {
  Number number{chosen.dtype, select(condition, chosen.real, otherwise.real)};
  if (is_complex(chosen.dtype)) {
    number.imaginary = select(condition, chosen.imaginary, otherwise.imaginary);
  }
  return number;
}

Number broadcast(const Number& number, int lanes) {
  return map_parts(number, [&](const Value& part) { return broadcast(part, lanes); });
}

Number extract(const Number& number, int first, int count) {
  return map_parts(number, [&](const Value& part) { return extract(part, first, count); });
}

Number compose(std::span<const Number> lanes) {
  const auto compose_part = [&](Value Number::* part) {
    std::vector<Value> values;
    for (const Number& lane : lanes) {
      values.push_back(lane.*part);
    }
    return compose(std::move(values));
  };
  return {lanes[0].dtype, compose_part(&Number::real), compose_part(&Number::imaginary)};
}

Number load_number(const Value& pointer, DType dtype, int lanes, const Value& mask, bool is_input) {
  const auto read = is_input ? load_input : load;
  if (is_complex(dtype) && lanes == 1) {  // each part can then be broadcast as it is loaded
    const DType part = memory_type(dtype);
    return {dtype, read(pointer, {part}, mask),
            read(offset(pointer, 1, size_of(part)), {part}, mask)};
  }
  if (is_complex(dtype)) {
    const Value both = read(pointer, {memory_type(dtype), 2 * lanes}, paired_mask(mask));
    return {dtype, shuffle(both, both, lane_list(lanes, [](int lane) { return 2 * lane; })),
            shuffle(both, both, lane_list(lanes, [](int lane) { return 2 * lane + 1; }))};
  }
  const Value stored = read(pointer, {memory_type(dtype), lanes}, mask);
  return {dtype, dtype == DType::BFloat16 ? from_bfloat_bits(stored)
                                          : convert(stored, register_type(dtype))};
}

void store_number(const Value& pointer, const Number& number, const Value& mask) {
  const DType element = memory_type(number.dtype);
  const int lanes = number.lanes();
  if (!is_complex(number.dtype)) {
    const bool is_bfloat = number.dtype == DType::BFloat16;
    store(pointer, is_bfloat ? bfloat_bits(number.real) : convert(number.real, element), mask);
  } else if (lanes == 1) {
    store(pointer, number.real, mask);
    store(offset(pointer, 1, size_of(element)), number.imaginary, mask);
  } else {
    Instruction interleave{.opcode = Opcode::Shuffle,
                           .type = {element, 2 * lanes},
                           .operands = {number.real, broadcast(number.imaginary, lanes)}};
    interleave.lanes = lane_list(2 * lanes, [&](int lane) { return lane / 2 + lane % 2 * lanes; });
    store(pointer, pointer.builder->emit(std::move(interleave)), paired_mask(mask));
  }
}

Number cast(const Number& number, DType dtype) {
  const DType element = register_type(dtype);
  if (is_complex(number.dtype) && dtype == DType::Bool) {
    return {dtype, differ(number.real, 0) | differ(number.imaginary, 0)};
  }
  if (is_half(dtype) && dtype != number.dtype) {
    return {dtype, round_to_half(number.real, dtype)};
  }
  Number converted{dtype, convert(number.real, element)};
  if (is_complex(dtype)) {
    const Value imaginary = is_complex(number.dtype) ? number.imaginary : Value(0);
    converted.imaginary = broadcast(convert(imaginary, element), number.lanes());
  }
  return converted;
}

NumberVariable::NumberVariable(Builder& builder, const Number& initial)
    : dtype_(initial.dtype), real_(builder.variable(initial.real)) {
  if (is_complex(dtype_)) {
    imaginary_ = builder.variable(initial.imaginary);
  }
}

Number NumberVariable::get() const {
  return {dtype_, real_.get(), is_complex(dtype_) ? imaginary_.get() : Value()};
}

std::vector<Variable> NumberVariable::parts() const {
  return is_complex(dtype_) ? std::vector{real_, imaginary_} : std::vector{real_};
}

void NumberVariable::set(const Number& number) const {
  real_.set(number.real);
  if (is_complex(dtype_)) {
    imaginary_.set(number.imaginary);
  }
}

}  // namespace fibril::ir
