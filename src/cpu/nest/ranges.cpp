#include "cpu/nest/ranges.hpp"

#include "cpu/nest/expression.hpp"

namespace fibril::cpu {

levels::Fiber range_of(Emitter& emitter, int index) {
  if (index == emitter.nest.split_index) {
    return {emitter.integer({Argument::Kind::Begin}), emitter.integer({Argument::Kind::End})};
  }
  return {0, emitter.extent(index)};
}

std::pair<levels::Fiber, Value> narrow(Emitter& emitter, levels::Fiber range,
                                       std::span<const lang::Limits> limits, Scope& scope) {
  Value fault = 0;
  const auto value_of = [&](const Expr& end) {
    const Term term = evaluate(emitter, end, scope);
    fault = first_fault(fault, term.fault);
    return term.parts[0].real;
  };
  for (const lang::Limits& own : limits) {
    range.begin = own.low ? min(max(range.begin, value_of(own.low)), range.end) : range.begin;
    range.end = own.high ? max(min(range.end - 1, value_of(own.high)) + 1, range.begin) : range.end;
  }
  return {range, fault};
}

}  // namespace fibril::cpu
