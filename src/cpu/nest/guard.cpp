#include "cpu/nest/guard.hpp"

#include <utility>

#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"

namespace fibril::cpu {
namespace {

levels::Table make_table(Emitter& emitter, const plan::Move& move, const Scope& scope) {
  const int tensor = emitter.nest.cursors[move.cursor].access->id;
  const std::pair key(move.cursor, move.level);
  if (!emitter.tables.contains(key)) {
    const int mode = emitter.plan.tensors[tensor].format.levels[move.level].mode;
    emitter.tables[key] =
        emitter.scratch({{Argument::Kind::Size, tensor, mode}, 0, std::int32_t{0}});
  }
  const levels::Reader level = next_level(emitter, scope, move.cursor);
  return {
      level, {emitter.tables[key], DType::Int32}, level.fiber(scope.cursors[move.cursor].present)};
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

void with_tables(Emitter& emitter, int index, Scope& scope, FunctionRef<void()> inside) {
  std::vector<levels::Table> tables;
  for (const auto& [user, loop] : emitter.nest.loops) {
    for (const plan::Move& move : loop.moves) {
      if (move.seek == plan::Seek::Table && move.table_loop == index) {
        tables.push_back(make_table(emitter, move, scope));
        tables.back().enter();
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
