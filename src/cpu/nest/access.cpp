#include "cpu/nest/access.hpp"

#include <algorithm>

#include "cpu/nest/expression.hpp"
#include "levels/dense.hpp"
#include "plan/cost.hpp"

namespace fibril::cpu {
namespace {

using lang::Fit;

/// A subscript's value, and whether it lies in its axis.
struct Coordinate {
  Value value;
  Value inside = true;
  Value fault = 0;
};

Coordinate coordinate_of(Emitter& emitter, const Expr& access, int mode, const Scope& scope) {
  const Term term = evaluate_scalar(emitter, access->operands[mode], scope);
  Coordinate coordinate{term.parts[0].real, true, term.fault};
  if (access->fits[mode] >= Fit::Padded) {
    coordinate.inside = levels::dense::contains(emitter.axis_size(*access, mode), coordinate.value);
  }
  if (access->fits[mode] == Fit::Lookup) {
    coordinate.fault =
        first_fault(term.fault, select(coordinate.inside, 0, emitter.failure(access)));
  }
  return coordinate;
}

levels::Location locate(Emitter& emitter, const Scope& scope, int cursor, const Coordinate& at) {
  const CursorState& state = scope.cursors[cursor];
  const levels::Reader level = next_level(emitter, scope, cursor);
  if (level.type->is_full) {
    return {level.type->locate(level, at.value), state.present & at.inside};
  }
  if (state.table) {
    const levels::Location location = state.table->locate(select(at.inside, at.value, 0));
    return {location.position, location.found & at.inside};
  }
  const levels::Fiber fiber = level.fiber(state.present);
  const Value slot = search(level, fiber, at.value);
  return level.location(slot, equal(peek(level, {slot, fiber.end}), at.value) & at.inside);
}

/// An entry's place among the values, with what is known of whether it exists.
struct Address {
  Value position = 0;
  Value exists = true;
  Value fault = 0;
  Value unit_coordinate;  // along the mode that `skipped_mode` names
};

/// The bounds of `skipped_mode` are left to the caller, who checks them lane by lane.
Address find_item(Emitter& emitter, const Expr& access, const Scope& scope, int skipped_mode = -1) {
  const plan::Storage& storage = emitter.plan.tensors[access->id];
  const bool is_sparse = emitter.plan.types[access->id].sparse;
  Address address;
  int level = 0;
  if (is_sparse) {
    const CursorState& state =
        scope.cursors[cursor_of(emitter.plan, emitter.nest.cursors, *access)];
    address = {state.position, state.present, state.fault};
    level = state.depth;
  }
  for (; level < storage.format.depth(); ++level) {
    const int mode = storage.format.levels[level].mode;
    const Coordinate at = coordinate_of(emitter, access, mode, scope);
    if (is_sparse) {
      address.position =
          levels::dense::locate(address.position, emitter.axis_size(*access, mode), at.value);
    } else {
      const Value stride = mode == storage.unit_mode
                               ? 1
                               : emitter.integer({Argument::Kind::Stride, access->id, mode});
      address.position = address.position + at.value * stride;
    }
    address.exists = address.exists & (mode == skipped_mode ? true : at.inside);
    address.fault = first_fault(address.fault, at.fault);
    address.unit_coordinate = mode == skipped_mode ? at.value : address.unit_coordinate;
  }
  return address;
}

Value both(const Value& a, const Value& b) {
  if (a.is_true() || b.is_true()) {
    return a.is_true() ? b : a;
  }
  return a & b;
}

Number load(Emitter& emitter, const lang::Node& access, const Value& position, int lanes,
            const Value& exists, const Value& real_lanes = true) {
  const Value values = emitter.pointer({Argument::Kind::Values, access.id});
  const Number number = ir::load_number(ir::offset(values, position, size_of(access.dtype)),
                                        access.dtype, lanes, both(exists, real_lanes), true);
  const Scalar& fill = emitter.plan.types[access.id].fill;
  const bool masked_load_gives_fill = fill.identical(Scalar(0).cast(fill.dtype()));
  return exists.is_true() || masked_load_gives_fill ? number
                                                    : select(exists, number, emitter.fill(fill));
}

/// A processor's own prefetcher does not follow masked loads.
void prefetch_stream(Emitter& emitter, const lang::Node& access, const Value& position, int items) {
  constexpr std::int64_t kBytesAhead = 2048;
  const Value first = ir::offset(emitter.pointer({Argument::Kind::Values, access.id}), position,
                                 size_of(access.dtype));
  for (std::size_t done = 0; done < items * size_of(access.dtype); done += Buffer::kAlignment) {
    ir::prefetch(ir::offset(first, kBytesAhead + static_cast<std::int64_t>(done), 1));
  }
}

Term read_neighbours(Emitter& emitter, const Expr& access, const Scope& scope, const Lanes& lanes) {
  const int mode = emitter.plan.tensors[access->id].unit_mode;
  const Address address = find_item(emitter, access, scope, mode);
  Term term{{}, address.fault};
  for (int vector = 0; vector < lanes.vectors; ++vector) {
    const int first = vector * lanes.width;
    Value exists = address.exists;
    if (access->fits[mode] == Fit::Padded) {
      const Value ramp = emitter.builder.ramp(ir::kInt64.with_lanes(lanes.width));
      exists = both(exists, levels::dense::contains(emitter.axis_size(*access, mode),
                                                    ramp + (address.unit_coordinate + first)));
    }
    if (emitter.schedule.streamed.contains(access.get())) {
      prefetch_stream(emitter, *access, address.position + first, lanes.width);
    }
    term.parts.push_back(
        load(emitter, *access, address.position + first, lanes.width, exists, lanes.mask(vector)));
  }
  return term;
}

Term read_window(Emitter& emitter, const lang::Node& vector,
                 const levels::LaneCoordinates::Window& window, int width) {
  const Value low = load(emitter, vector, window.first, width, true).real;
  const Value high = load(emitter, vector, window.first + width, width, true).real;
  const ir::Type bits{size_of(vector.dtype) == 8 ? DType::Int64 : DType::Int32, width};
  const Value chosen = emitter.builder.emit({.opcode = ir::Opcode::Shuffle,
                                             .type = bits,
                                             .operands = {bitcast(low, bits), bitcast(high, bits),
                                                          convert(window.offsets, bits.element)}});
  return {{{vector.dtype, bitcast(chosen, low.type)}}};
}

/// Lanes past the end repeat the last real one, so that every load is safe without a mask.
Term read_by_lane(Emitter& emitter, const Expr& access, const Scope& scope, const Lanes& lanes) {
  Scope single{scope.bound, scope.at, scope.cursors};
  Term term;
  for (int vector = 0; vector < lanes.vectors; ++vector) {
    std::vector<Number> numbers;
    for (int lane = 0; lane < lanes.width; ++lane) {
      if (lanes.ramp >= 0 && !lanes.listed.contains(lanes.ramp)) {
        const Value real = lanes.mask(vector).is_true() ? lane : min(lanes.tail_count - 1, lane);
        single.at[lanes.ramp] = scope.at.at(lanes.ramp) + (real + vector * lanes.width);
      }
      for (const auto& [index, values] : lanes.listed) {
        single.at[index] = values[lane];
      }
      const Address address = find_item(emitter, access, single);
      numbers.push_back(load(emitter, *access, address.position, 1, address.exists));
    }
    term.parts.push_back(ir::compose(numbers));
  }
  return term;
}

/// The loops of a reduction in a subscript must move only the cursors that it reads. Any other may
/// be waiting for that very subscript.
Scope scope_inside(const Emitter& emitter, const Expr& subscript, Scope scope) {
  const std::vector<plan::Cursor>& cursors = emitter.nest.cursors;
  std::vector<bool> is_read(cursors.size());
  visit(subscript, [&](const Expr& node) {
    if (node->kind == lang::Kind::Access && emitter.plan.types[node->id].sparse) {
      is_read[cursor_of(emitter.plan, cursors, *node)] = true;
    }
  });
  for (std::size_t cursor = 0; cursor < cursors.size(); ++cursor) {
    scope.cursors[cursor].depth =
        is_read[cursor] ? scope.cursors[cursor].depth : cursors[cursor].depth;
  }
  return scope;
}

}  // namespace

void descend(Emitter& emitter, Scope& scope) {
  for (int cursor = 0; cursor < std::ssize(scope.cursors); ++cursor) {
    const Expr& access = emitter.nest.cursors[cursor].access;
    CursorState& state = scope.cursors[cursor];
    while (state.depth < emitter.nest.cursors[cursor].depth) {
      const int mode = emitter.plan.tensors[access->id].format.levels[state.depth].mode;
      const Expr& subscript = access->operands[mode];
      if (!subscript->free.is_subset_of(scope.bound)) {
        break;
      }
      const Coordinate at =
          subscript->reduces
              ? coordinate_of(emitter, access, mode, scope_inside(emitter, subscript, scope))
              : coordinate_of(emitter, access, mode, scope);
      advance(emitter, scope, cursor, locate(emitter, scope, cursor, at));
      state.fault = first_fault(state.fault, at.fault);
    }
  }
}

Value holds(const plan::Condition& condition, const Scope& scope) {
  if (condition.form == plan::Condition::Form::Present) {
    return scope.cursors[condition.cursor].present;
  }
  if (condition.form == plan::Condition::Form::Passes) {
    const auto known = scope.known.find(condition.test.comparison);
    return known == scope.known.end() || known->second.parts[0].lanes() > 1
               ? true
               : known->second.parts[0].real ^ !condition.test.holds;
  }
  const bool needs_all = condition.form == plan::Condition::Form::All;
  Value joined = needs_all;
  for (const plan::Condition& part : condition.parts) {
    joined = needs_all ? joined & holds(part, scope) : joined | holds(part, scope);
  }
  return joined;
}

levels::Reader reader_of(Emitter& emitter, const lang::Node& access, const plan::Storage& storage,
                         int level, const Value& parent) {
  const auto array = [&](Argument::Kind kind, DType dtype) {
    return ir::Array{emitter.pointer({kind, access.id, level}), dtype, true};
  };
  return {&plan::type_at(storage, level),
          &emitter.builder,
          array(Argument::Kind::Bounds, storage.bounds[level]),
          array(Argument::Kind::Coordinates, storage.coordinates[level]),
          emitter.axis_size(access, storage.format.levels[level].mode),
          parent};
}

levels::Reader next_level(Emitter& emitter, const Scope& scope, int cursor) {
  const lang::Node& access = *emitter.nest.cursors[cursor].access;
  const CursorState& state = scope.cursors[cursor];
  return reader_of(emitter, access, emitter.plan.tensors[access.id], state.depth, state.position);
}

void advance(Emitter& emitter, Scope& scope, int cursor, const levels::Location& location) {
  CursorState& state = scope.cursors[cursor];
  state = {state.depth + 1, location.position, location.found, state.fault};
  scope.assured.reset();
  const plan::Nest& nest = emitter.nest;
  if (cursor == nest.shared_cursor &&
      state.depth == plan::sparse_depth(emitter.plan.tensors[nest.tensor].format)) {
    scope.result_position = location.position;
  }
}

Value address_of(Emitter& emitter, const Expr& access, const Scope& scope) {
  return ir::offset(emitter.pointer({Argument::Kind::Values, access->id}),
                    find_item(emitter, access, scope).position, size_of(access->dtype));
}

Term read(Emitter& emitter, const Expr& access, const Scope& scope) {
  if (!scope.lanes || !scope.varies(access->free)) {
    const Address address = find_item(emitter, access, scope);
    return {{load(emitter, *access, address.position, 1, address.exists)}, address.fault};
  }
  const Lanes& lanes = *scope.lanes;
  if (lanes.run >= 0 && emitter.plan.types[access->id].sparse) {
    if (!lanes.tail.is_true() && emitter.schedule.value_tables.empty() &&
        bytes_of(emitter.plan, access->id) > static_cast<double>(emitter.plan.target.cache_bytes)) {
      prefetch_stream(emitter, *access, scope.cursors[lanes.run].position, lanes.width);
    }
    return {
        {load(emitter, *access, scope.cursors[lanes.run].position, lanes.width, true, lanes.tail)}};
  }
  if (lanes.window && access->free.items().size() == 1 && access->operands.size() == 1 &&
      access->fits[0] == Fit::Exact && access->free.contains(lanes.window->first) &&
      emitter.plan.tensors[access->id].unit_mode == 0 &&
      size_of(access->dtype) * lanes.width == 64 && !is_complex(access->dtype)) {
    return read_window(emitter, *access, lanes.window->second, lanes.width);
  }
  const auto is_in_step = [&](const auto& listed) {
    return listed.first == lanes.ramp || !access->free.contains(listed.first);
  };
  const bool neighbours = lanes.ramp >= 0 && std::ranges::all_of(lanes.listed, is_in_step) &&
                          plan::reads_neighbours(emitter.plan, *access, lanes.ramp);
  return (neighbours ? read_neighbours : read_by_lane)(emitter, access, scope, lanes);
}

}  // namespace fibril::cpu
