#include "cpu/nest/slices.hpp"

#include "levels/sliced.hpp"

namespace fibril::cpu {
namespace {

/// In entries: far enough ahead to cover the latency of memory.
constexpr int kPrefetchDistance = 512;

levels::Arrays sliced_arrays(Emitter& emitter, const Slicing& slicing, int level) {
  return {{emitter.pointer({Argument::Kind::Bounds, slicing.tensor, level}),
           level == 0 ? DType::Int32 : DType::Int64, true},
          {emitter.pointer({Argument::Kind::Coordinates, slicing.tensor, level}),
           level == 0 ? DType::Int32 : slicing.columns, true}};
}

/// Binds `index` to one value per lane.
Scope with_listed(Scope scope, int index, std::vector<Value> values, const Value& mask) {
  Lanes lanes = scope.lanes.value_or(Lanes{.width = static_cast<int>(values.size())});
  lanes.varying.insert(index);
  lanes.tail = mask;
  scope.bind(index, values[0]);
  lanes.listed[index] = std::move(values);
  scope.lanes = std::move(lanes);
  return scope;
}

}  // namespace

void emit_slices(Emitter& emitter, const Slicing& slicing, const Scope& outside, Inside inside) {
  const ir::Array rows = sliced_arrays(emitter, slicing, 0).coordinates;
  emitter.builder.for_range(
      emitter.integer({Argument::Kind::Begin}), emitter.integer({Argument::Kind::End}), 1,
      [&](const Value& slice) {
        Scope scope = with_listed(outside, emitter.nest.outer[0],
                                  rows.read_each(slice * slicing.lanes, slicing.lanes), true);
        scope.cursors[0] = {1, slice};
        inside(scope);
      },
      "slices of rows");
}

Value emit_slice_steps(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                       Inside inside) {
  const lang::Node& access = *emitter.nest.cursors[0].access;
  const levels::Arrays entries = sliced_arrays(emitter, slicing, 1);
  const Value values = emitter.pointer({Argument::Kind::Values, slicing.tensor});
  const auto step = [&](const Value& position, const Value& mask) {
    Scope scope = with_listed(outside, slicing.column_index,
                              entries.coordinates.read_each(position, slicing.lanes), mask);
    const Value address = ir::offset(values, position, size_of(slicing.values));
    scope.known[&access] = {
        {cast(ir::load_number(address, slicing.values, slicing.lanes, true, true), access.dtype)}};
    if (slicing.prefetches) {
      ir::prefetch(ir::offset(address, kPrefetchDistance, size_of(slicing.values)));
      ir::prefetch(entries.coordinates.address(position + kPrefetchDistance));
    }
    inside(scope);
  };
  return levels::sliced::iterate(emitter.builder, sliced_arrays(emitter, slicing, 0), entries,
                                 outside.cursors[0].position, slicing.lanes, step);
}

}  // namespace fibril::cpu
