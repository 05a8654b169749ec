#include "cpu/nest/slices.hpp"

#include "cpu/nest/access.hpp"

namespace fibril::cpu {
namespace {

levels::Reader sliced_level(Emitter& emitter, const Slicing& slicing, int level,
                            const Value& parent = 0) {
  return reader_of(emitter, *emitter.nest.cursors[0].access, slicing.storage, level, parent);
}

/// Binds `index` to one value per lane.
Scope with_lanes(Scope scope, int index, const levels::LaneCoordinates& coordinates) {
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

}  // namespace

void emit_slices(Emitter& emitter, const Slicing& slicing, const Scope& outside, Inside inside) {
  const levels::Reader rows = sliced_level(emitter, slicing, 0);
  emitter.builder.for_range(
      emitter.integer({Argument::Kind::Begin}), emitter.integer({Argument::Kind::End}),
      slicing.lanes,
      [&](const Value& first) {
        Scope scope =
            with_lanes(outside, emitter.nest.outer[0], rows.type->rows(rows, first, slicing.lanes));
        scope.cursors[0] = {1, first};
        inside(scope);
      },
      "slices of rows");
}

Value emit_slice_steps(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                       Inside inside) {
  const lang::Node& access = *emitter.nest.cursors[0].access;
  const Value values = emitter.pointer({Argument::Kind::Values, access.id});
  const auto address_of = [&](const Value& position) {
    return ir::offset(values, position, size_of(slicing.values));
  };
  const auto step = [&](const Value& position, const levels::LaneCoordinates& columns) {
    Scope scope = with_lanes(outside, slicing.column_index, columns);
    const Value readable = columns.first ? columns.mask : true;
    const Term stored{
        {cast(ir::load_number(address_of(position), slicing.values, slicing.lanes, readable, true),
              access.dtype)}};
    visit(emitter.nest.body, [&](const Expr& node) {
      if (node->kind == lang::Kind::Access && node->id == access.id) {
        scope.known[node.get()] = stored;
      }
    });
    inside(scope);
  };
  const levels::Reader entries = sliced_level(emitter, slicing, 1, outside.cursors[0].position);
  return entries.type->run_in_lanes(entries, sliced_level(emitter, slicing, 0),
                                    {slicing.lanes, step, address_of, slicing.prefetches});
}

}  // namespace fibril::cpu
