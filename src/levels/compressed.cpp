#include "levels/compressed.hpp"

#include "base/arithmetic.hpp"

namespace fibril::levels::compressed {

using ir::Value;

namespace {

Value read_if(const ir::Array& array, const Value& at, const Value& condition) {
  return ir::convert(ir::load_input(array.address(at), {array.element}, condition), DType::Int64);
}

}  // namespace

Fiber fiber(const Arrays& level, const Value& parent, const Value& present) {
  return {read_if(level.bounds, parent, present), read_if(level.bounds, parent + 1, present)};
}

Value peek(const Arrays& level, const Fiber& rest) {
  const Value any = rest.begin < rest.end;
  return ir::select(any, read_if(level.coordinates, rest.begin, any), kMaxInt64);
}

Value step_to(ir::Builder& builder, const Arrays& level, const Fiber& rest, const Value& target) {
  const ir::Variable at = builder.variable(rest.begin);
  builder.loop(
      [&] {
        builder.break_if(at.get() >= rest.end);
        builder.break_if(level.coordinates[at.get()] >= target);
        at.add(1);
      },
      "step");
  return at.get();
}

Value gallop_to(ir::Builder& builder, const Arrays& level, const Fiber& rest, const Value& target) {
  const ir::Variable low = builder.variable(rest.begin);
  const ir::Variable probe = builder.variable(rest.begin);
  builder.loop(
      [&] {
        builder.break_if(probe.get() >= rest.end);
        builder.break_if(level.coordinates[probe.get()] >= target);
        low.set(probe.get() + 1);
        probe.add(low.get() - rest.begin);
      },
      "gallop");
  return search(builder, level, {low.get(), ir::min(probe.get(), rest.end)}, target);
}

Value search(ir::Builder& builder, const Arrays& level, const Fiber& rest, const Value& target) {
  const ir::Variable low = builder.variable(rest.begin);
  const ir::Variable high = builder.variable(rest.end);
  builder.loop(
      [&] {
        builder.break_if(low.get() >= high.get());
        const Value middle = (low.get() + high.get()) >> 1;
        const Value below = level.coordinates[middle] < target;
        low.set(ir::select(below, middle + 1, low.get()));
        high.set(ir::select(below, high.get(), middle));
      },
      "search");
  return low.get();
}

Location locate_in_block(ir::Builder& builder, const Arrays& level, const ir::Variable& block,
                         const Value& end, const Value& target, int lanes) {
  builder.loop(
      [&] {
        builder.break_if(block.get() + lanes >= end);
        builder.break_if(level.coordinates[block.get() + lanes] > target);
        block.add(lanes);
      },
      "next block");
  const ir::Type type{level.coordinates.element, lanes};
  const Value real = builder.ramp(type) < convert(end - block.get(), type.element);
  const Value matches = real & equal(load_input(level.coordinates.address(block.get()), type, real),
                                     convert(target, type.element));
  const Value bits =
      convert(bitcast(matches, {lanes == 8 ? DType::UInt8 : DType::UInt16}), DType::Int64);
  return {block.get() + unary(ir::Opcode::TrailingZeros, bits), differ(bits, 0)};
}

void Table::enter(ir::Builder& builder) const {
  builder.for_range(
      fiber_.begin, fiber_.end, 1,
      [&](const Value& at) { slots_.set(level_.coordinates[at], at - fiber_.begin + 1); },
      "fill the table");
}

void Table::leave(ir::Builder& builder) const {
  builder.for_range(
      fiber_.begin, fiber_.end, 1, [&](const Value& at) { slots_.set(level_.coordinates[at], 0); },
      "clear the table");
}

Location Table::locate(const Value& coordinate) const {
  const Value slot = slots_[coordinate];
  return {fiber_.begin - 1 + slot, differ(slot, 0)};
}

void Appender::append(const Value& coordinate) const {
  if (writes_) {
    level_.coordinates.set(size(), coordinate);
  }
  size_.add(1);
}

void Appender::set_length(const Value& parent, const Value& length) const {
  if (writes_) {
    level_.bounds.set(parent, length);
  }
}

void Appender::lengthen(const Value& parent) const {
  set_length(parent, level_.bounds[parent] + 1);
}

}  // namespace fibril::levels::compressed
