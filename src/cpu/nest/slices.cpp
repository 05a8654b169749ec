#include "cpu/nest/slices.hpp"

#include <bit>

#include "cpu/nest/access.hpp"

namespace fibril::cpu {
namespace {

/// Binds `index` to one value per lane, or to one for all.
Scope with_lanes(Scope scope, int index, const levels::LaneCoordinates& coordinates) {
  if (scope.lanes && std::ssize(coordinates.each) < scope.lanes->width) {
    scope.bind(index, coordinates.each[0]);
    return scope;
  }
  Lanes lanes = scope.lanes.value_or(Lanes{.width = static_cast<int>(coordinates.each.size())});
  lanes.varying.insert(index);
  lanes.ramp = coordinates.first ? index : -1;
  lanes.listed[index] = coordinates.each;
  lanes.tail = coordinates.mask;
  if (coordinates.window) {
    lanes.window.emplace(index, *coordinates.window);
  }
  scope.bind(index, coordinates.first.value_or(coordinates.each[0]));
  scope.lanes = std::move(lanes);
  return scope;
}

/// Stores that miss the cache wait in line, where loads would overlap.
void prefetch_results(Emitter& emitter, const Slicing& slicing, const levels::Reader& rows,
                      const Value& first) {
  constexpr int kSlicesAhead = 8;
  const Value ahead = min(first + kSlicesAhead * slicing.lanes,
                          emitter.integer({Argument::Kind::End}) - slicing.lanes);
  for (const Value& row : rows.type->rows(rows, ahead, slicing.lanes).each) {
    prefetch(offset(emitter.pointer({Argument::Kind::ResultValues}), row,
                    size_of(emitter.nest.body->dtype)));
  }
}

}  // namespace

levels::Reader sliced_level(Emitter& emitter, const Slicing& slicing, int level,
                            const Value& parent) {
  return reader_of(emitter, *emitter.nest.cursors[0].access, slicing.storage, level, parent);
}

Value address_of_entry(Emitter& emitter, const Slicing& slicing, const Value& position) {
  return offset(emitter.pointer({Argument::Kind::Values, slicing.tensor}), position,
                size_of(slicing.values));
}

void read_entry(Emitter& emitter, const Slicing& slicing, const Value& position, int lanes,
                const Value& mask, Scope& scope) {
  const Number stored = ir::load_number(address_of_entry(emitter, slicing, position),
                                        slicing.values, lanes, mask, true);
  const Term term{{cast(stored, emitter.nest.cursors[0].access->dtype)}};
  visit(emitter.nest.body, [&](const Expr& node) {
    if (node->kind == lang::Kind::Access && node->id == slicing.tensor) {
      scope.known[node.get()] = term;
    }
  });
}

void emit_slices(Emitter& emitter, const Slicing& slicing, const Scope& outside, Inside inside) {
  const levels::Reader rows = sliced_level(emitter, slicing, 0);
  emitter.builder.for_range(
      emitter.integer({Argument::Kind::Begin}), emitter.integer({Argument::Kind::End}),
      slicing.lanes,
      [&](const Value& first) {
        if (slicing.is_reordered) {
          prefetch_results(emitter, slicing, rows, first);
        }
        levels::LaneCoordinates own = rows.type->rows(rows, first, slicing.lanes);
        own.each.resize(std::bit_ceil(own.each.size()), own.each.back());
        Scope scope = with_lanes(outside, emitter.nest.outer[0], own);
        scope.cursors[0] = {1, first};
        inside(scope);
      },
      "slices of rows");
}

Value emit_slice_steps(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                       Inside inside) {
  const auto address_of = [&](const Value& position) {
    return address_of_entry(emitter, slicing, position);
  };
  const auto step = [&](const Value& position, const levels::LaneCoordinates& columns) {
    Scope scope = with_lanes(outside, slicing.column_index, columns);
    read_entry(emitter, slicing, position, scope.lanes.value().width,
               columns.first ? columns.mask : true, scope);
    inside(scope);
  };
  const levels::Reader entries = sliced_level(emitter, slicing, 1, outside.cursors[0].position);
  return entries.type->run_in_lanes(
      entries, sliced_level(emitter, slicing, 0),
      {slicing.lanes, slicing.totals, step, address_of, slicing.prefetches});
}

}  // namespace fibril::cpu
