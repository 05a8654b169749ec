#include "cpu/nest/guard.hpp"

#include <utility>

#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"

namespace fibril::cpu {
namespace {

DType bits_of(DType dtype) {
  if (is_float(dtype)) {
    return dtype == DType::Float32 ? DType::Int32 : DType::Int64;
  }
  return dtype == DType::Bool ? DType::UInt8 : dtype;
}

/// All bits clear mean that there is no entry, so a stored 0 of a float goes in as -0. As a factor
/// of a sum, it has the same effect.
void enter_values(Emitter& emitter, const levels::Table& table, const lang::Node& access) {
  const ir::Array values{emitter.pointer({Argument::Kind::Values, access.id}),
                         table.offsets.element, true};
  const std::int64_t sign =
      is_float(access.dtype) ? std::int64_t{-1} << (8 * size_of(access.dtype) - 1) : 0;
  emitter.builder.for_range(
      table.fiber.begin, table.fiber.end, 1,
      [&](const Value& at) {
        const Value bits = values[at];
        table.offsets.set(table.level.coordinate(at), select(equal(bits, 0), sign, bits));
      },
      "fill the table");
}

levels::Table make_table(Emitter& emitter, const plan::Move& move, const Scope& scope) {
  const int tensor = emitter.nest.cursors[move.cursor].access->id;
  const std::pair key(move.cursor, move.level);
  const bool holds_values = emitter.schedule.value_tables.contains({move.cursor, move.level});
  const DType item = holds_values ? bits_of(emitter.plan.types[tensor].dtype) : DType::Int32;
  if (!emitter.tables.contains(key)) {
    const int mode = emitter.plan.tensors[tensor].format.levels[move.level].mode;
    emitter.tables[key] =
        emitter.scratch({{Argument::Kind::Size, tensor, mode}, 0, Scalar(0).cast(item)});
  }
  const levels::Reader level = next_level(emitter, scope, move.cursor);
  return {level, {emitter.tables[key], item}, level.fiber(scope.cursors[move.cursor].present)};
}

}  // namespace

void emit_guard(Emitter& emitter, const plan::Condition& condition, Scope& scope, Inside inside) {
  // A lookup that is out of range finds nothing, and must not pass for an unstored entry.
  for (int cursor = 0; cursor < std::ssize(scope.cursors); ++cursor) {
    if (mentions(condition, cursor)) {
      report_fault(emitter, scope, std::exchange(scope.cursors[cursor].fault, 0));
    }
  }
  for (const lang::Test& test : tests_in(condition)) {
    const lang::IndexSet& used = test.comparison->free;
    if (used.is_subset_of(scope.bound) && !scope.varies(used)) {
      evaluate(emitter, Expr(Expr(), test.comparison), scope);  // the nest owns the node
      report_fault(emitter, scope, std::exchange(scope.known.at(test.comparison).fault, 0));
    }
  }
  emitter.builder.when(scope.assured == condition ? true : holds(condition, scope), [&] {
    for (const plan::Condition& part : condition.form == plan::Condition::Form::All
                                           ? std::span(condition.parts)
                                           : std::span(&condition, 1)) {
      if (const auto known = scope.known.find(part.test.comparison);
          known != scope.known.end() && known->second.parts[0].lanes() == 1) {
        known->second = {{{DType::Bool, part.test.holds}}};
      }
    }
    for (int cursor = 0; cursor < std::ssize(scope.cursors); ++cursor) {
      if (requires_cursor(condition, cursor)) {
        scope.cursors[cursor].present = true;
      }
    }
    if (tests_in(condition).empty()) {  // those of inner indices are still to come
      scope.assured = condition;
    }
    inside(scope);
  });
}

void read_value_table(Emitter& emitter, int cursor, std::span<const Value> coordinates,
                      Scope& scope) {
  const ir::Array table = scope.cursors[cursor].table.value().offsets;
  std::vector<Value> items;
  for (const Value& coordinate : coordinates) {
    items.push_back(load(table.address(coordinate), {table.element}));
  }
  const Value bits = compose(std::move(items));
  const lang::Node& access = *emitter.nest.cursors[cursor].access;
  advance(emitter, scope, cursor, {0, differ(bits, 0)});
  scope.known[&access] = {
      {{access.dtype, is_float(access.dtype) ? bitcast(bits, {access.dtype, bits.type.lanes})
                                             : convert(bits, access.dtype)}}};
}

void with_tables(Emitter& emitter, int index, Scope& scope, FunctionRef<void()> inside) {
  std::vector<levels::Table> tables;
  for (const auto& [user, loop] : emitter.nest.loops) {
    for (const plan::Move& move : loop.moves) {
      if (move.seek == plan::Seek::Table && move.table_loop == index) {
        tables.push_back(make_table(emitter, move, scope));
        if (emitter.schedule.value_tables.contains({move.cursor, move.level})) {
          enter_values(emitter, tables.back(), *emitter.nest.cursors[move.cursor].access);
        } else {
          tables.back().enter();
        }
        scope.cursors[move.cursor].table = tables.back();
      }
    }
  }
  inside();
  for (const levels::Table& table : tables) {
    table.leave();
  }
}

}  // namespace fibril::cpu
