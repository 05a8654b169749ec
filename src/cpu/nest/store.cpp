#include "cpu/nest/store.hpp"

#include "levels/dense.hpp"

#include "cpu/nest/coiterate.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/mirrors.hpp"
#include "cpu/nest/row_groups.hpp"
#include "cpu/nest/slices.hpp"

namespace fibril::cpu {
namespace {

constexpr std::int64_t kStreamAlignment = 16;

Value result_address(Emitter& emitter, int result, DType dtype, const Value& position) {
  return ir::offset(emitter.pointer({Argument::Kind::ResultValues, result}), position,
                    size_of(dtype));
}

void store_value(Emitter& emitter, Scope& scope, int result, const Expr& value,
                 const Value& position) {
  const Term term = evaluate(emitter, value, scope);
  report_fault(emitter, scope, term.fault);
  const Lanes lanes = scope.lanes.value_or(Lanes());
  const auto store_vectors = [&](bool streams) {
    for (int vector = 0; vector < lanes.vectors; ++vector) {
      const Value address =
          result_address(emitter, result, value->dtype, position + vector * lanes.width);
      const Number number = broadcast(term.part(vector), lanes.width);
      if (streams && lanes.mask(vector).is_true()) {
        stream(address, number.real);
      } else {
        store_number(address, number, lanes.mask(vector));
      }
    }
  };
  if (lanes.listed.empty() || lanes.ramp >= 0 || lanes.run >= 0) {
    const auto item_bytes = static_cast<std::int64_t>(size_of(value->dtype));
    Value is_aligned = false;
    if (emitter.schedule.streams && result == 0 && lanes.width * item_bytes >= kStreamAlignment) {
      const Value start = load_input(emitter.slot({Argument::Kind::ResultValues}), ir::kInt64);
      is_aligned = equal((start + position * item_bytes) & (kStreamAlignment - 1), 0);
    }
    emitter.builder.branch(is_aligned, [&] { store_vectors(true); }, [&] { store_vectors(false); });
    return;
  }
  for (int lane = 0; lane < emitter.schedule.slicing.value().lanes; ++lane) {
    const Value& row = lanes.listed.at(emitter.nest.indices[0])[lane];
    store_number(result_address(emitter, result, value->dtype, row), extract(term.parts[0], lane));
  }
}

}  // namespace

Value dense_position(Emitter& emitter, const Scope& scope, int first, Value position) {
  const Format& format = emitter.plan.tensors[emitter.nest.tensor].format;
  for (const LevelFormat& level : std::span(format.levels).subspan(first)) {
    const int index = emitter.nest.indices[level.mode];
    position = levels::dense::locate(position, emitter.extent(index), scope.at.at(index));
  }
  return position;
}

void accumulate_at(Emitter& emitter, Scope& scope, Op op, FunctionRef<Value()> address) {
  const DType dtype = emitter.nest.total_type();
  const Addend addend(emitter, op, emitter.nest.body, scope);
  report_fault(emitter, scope, addend.fault());
  const Lanes lanes = scope.lanes.value_or(Lanes());
  const Value first = address();
  for (int vector = 0; vector < lanes.vectors; ++vector) {
    const Value at = ir::offset(first, vector * lanes.width, size_of(dtype));
    const Number old = ir::load_number(at, dtype, lanes.width, lanes.mask(vector), false);
    store_number(at, addend.added_to(old, vector), lanes.mask(vector));
  }
}

void store_results(Emitter& emitter, Scope& scope, const Value& position) {
  const plan::Nest& nest = emitter.nest;
  if (nest.scatter) {
    accumulate_at(emitter, scope, *nest.scatter,
                  [&] { return result_address(emitter, 0, nest.total_type(), position); });
    return;
  }
  store_value(emitter, scope, 0, nest.body, position);
  for (int companion = 0; companion < std::ssize(nest.companions); ++companion) {
    store_value(emitter, scope, companion + 1, nest.companions[companion].value, position);
  }
}

Value has_entry(Emitter& emitter, Scope& scope) {
  if (emitter.nest.scatter == Op::Or && emitter.nest.body->dtype == DType::Bool) {
    const Term term = evaluate(emitter, emitter.nest.body, scope);  // a false one changes nothing
    report_fault(emitter, scope, term.fault);
    return term.parts[0].real;
  }
  if (!emitter.nest.body->reduces) {
    return true;
  }
  report_fault(emitter, scope, evaluate(emitter, emitter.nest.body, scope).fault);
  return presence(emitter, emitter.nest.body, scope);
}

void emit_in_place(Emitter& emitter, Scope& start) {
  const plan::Nest& nest = emitter.nest;
  const int shared_levels = plan::sparse_depth(emitter.plan.tensors[nest.tensor].format);
  const auto store = [&](Scope& scope) {
    store_results(emitter, scope,
                  dense_position(emitter, scope, shared_levels, scope.result_position));
  };
  if (const std::optional<Slicing>& slicing = emitter.schedule.slicing) {
    const auto emit = plan::type_at(slicing->storage, 1).run_mirrored != nullptr
                          ? emit_mirrored_rows
                      : nest.outer.size() > 1 ? emit_row_groups
                                              : emit_slices;
    emit(emitter, *slicing, start, store);
  } else {
    emit_loops(emitter, nest.outer, nest.body, start, store);
  }
}

}  // namespace fibril::cpu
