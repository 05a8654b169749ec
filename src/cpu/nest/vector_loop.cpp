#include "cpu/nest/vector_loop.hpp"

#include "base/arithmetic.hpp"
#include "cpu/nest/ahead.hpp"

namespace fibril::cpu {

void emit_vector_loop(Emitter& emitter, int index, const levels::Fiber& range, const Scope& outside,
                      Inside inside) {
  ir::Builder& builder = emitter.builder;
  const Tile& tile = emitter.schedule.tiles.at(index);
  const auto emit_tile = [&](const Value& first, int vectors, const Value& tail_count) {
    Lanes lanes{.width = tile.lanes, .vectors = vectors, .ramp = index, .tail_count = tail_count};
    lanes.varying.insert(index);
    if (!tail_count.is(tile.lanes)) {
      lanes.tail = builder.ramp({DType::Int32, tile.lanes}) < convert(tail_count, DType::Int32);
    }
    Scope scope = outside;
    scope.bind(index, first);
    scope.lanes = std::move(lanes);
    inside(scope);
  };
  const std::int64_t step = std::int64_t{tile.lanes} * tile.vectors;
  const Value whole_end = range.end - (range.end - range.begin) % step;
  builder.for_range(
      range.begin, whole_end, step,
      [&](const Value& first) {
        fetch_ahead(emitter, tile.fetches_ahead ? tile.vectors : 0);
        emit_tile(first, tile.vectors, tile.lanes);
      },
      emitter.plan.indices[index].name + ", in tiles");
  if (!tile.extent) {
    builder.for_range(
        whole_end, range.end, tile.lanes,
        [&](const Value& first) { emit_tile(first, 1, min(range.end - first, tile.lanes)); },
        "the masked tail");
  } else if (const std::int64_t rest = *tile.extent % step; rest > 0) {
    emit_tile(whole_end, static_cast<int>(ceil_divide(rest, tile.lanes)),
              (rest - 1) % tile.lanes + 1);
  }
}

}  // namespace fibril::cpu
