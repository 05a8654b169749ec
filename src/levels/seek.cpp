#include "levels/seek.hpp"

#include "base/arithmetic.hpp"

namespace fibril::levels {

Value peek(const Reader& level, const Fiber& rest) {
  const Value any = rest.begin < rest.end;
  return ir::select(any, level.type->coordinate(level, rest.begin, any), kMaxInt64);
}

Value step_to(const Reader& level, const Fiber& rest, const Value& target) {
  ir::Builder& builder = *level.builder;
  const ir::Variable at = builder.variable(rest.begin);
  builder.loop(
      [&] {
        builder.break_if(at.get() >= rest.end);
        builder.break_if(level.coordinate(at.get()) >= target);
        at.add(1);
      },
      "step");
  return at.get();
}

Value gallop_to(const Reader& level, const Fiber& rest, const Value& target) {
  ir::Builder& builder = *level.builder;
  const ir::Variable low = builder.variable(rest.begin);
  const ir::Variable probe = builder.variable(rest.begin);
  builder.loop(
      [&] {
        builder.break_if(probe.get() >= rest.end);
        builder.break_if(level.coordinate(probe.get()) >= target);
        low.set(probe.get() + 1);
        probe.add(low.get() - rest.begin);
      },
      "gallop");
  return search(level, {low.get(), ir::min(probe.get(), rest.end)}, target);
}

Value search(const Reader& level, const Fiber& rest, const Value& target) {
  ir::Builder& builder = *level.builder;
  const ir::Variable low = builder.variable(rest.begin);
  const ir::Variable high = builder.variable(rest.end);
  builder.loop(
      [&] {
        builder.break_if(low.get() >= high.get());
        const Value middle = (low.get() + high.get()) >> 1;
        const Value below = level.coordinate(middle) < target;
        low.set(ir::select(below, middle + 1, low.get()));
        high.set(ir::select(below, high.get(), middle));
      },
      "search");
  return low.get();
}

Location locate_in_block(const Reader& level, const ir::Variable& block, const Value& end,
                         const Value& target, int lanes) {
  ir::Builder& builder = *level.builder;
  builder.loop(
      [&] {
        builder.break_if(block.get() + lanes >= end);
        builder.break_if(level.coordinate(block.get() + lanes) > target);
        block.add(lanes);
      },
      "next block");
  const ir::Type type{level.coordinates.element, lanes};
  const Value real = builder.ramp(type) < convert(end - block.get(), type.element);
  const Value matches = real & equal(load_input(level.coordinates.address(block.get()), type, real),
                                     convert(target, type.element));
  const Value bits = bitcast(matches, ir::kInt64);
  return {block.get() + unary(ir::Opcode::TrailingZeros, bits), differ(bits, 0)};
}

void Table::enter() const {
  level.builder->for_range(
      fiber.begin, fiber.end, 1,
      [&](const Value& at) { offsets.set(level.coordinate(at), at - fiber.begin + 1); },
      "fill the table");
}

void Table::leave() const {
  level.builder->for_range(
      fiber.begin, fiber.end, 1, [&](const Value& at) { offsets.set(level.coordinate(at), 0); },
      "clear the table");
}

Location Table::locate(const Value& coordinate) const {
  const Value offset = offsets[coordinate];
  return level.location(fiber.begin - 1 + offset, differ(offset, 0));
}

}  // namespace fibril::levels
