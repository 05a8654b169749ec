// Neighbouring rows of a mesh have their entries in neighbouring columns. A windowed matrix runs
// `lanes` such rows at once, and each step takes at most one entry of each from a window of twice
// that many columns. A dense operand is then read by two loads and a shuffle, and not lane by lane.
//
//   level 0, dense
//   level 1, windowed:  bounds = where each group of rows starts
//                       coordinates = for each step, its first column and then a byte for each
//                                     lane: the offset from that column, or -1 for padding
//
// `repack_rows` makes one.

#include "levels/level.hpp"

namespace fibril::levels {
namespace {

Value run_windows(const Reader& level, const Reader& /*above*/, const LaneRun& run) {
  ir::Builder& builder = *level.builder;
  const ir::Variable visited = builder.variable(broadcast(Value(false), run.lanes));
  const Value group = level.parent / run.lanes;
  const int words = 1 + run.lanes / static_cast<int>(sizeof(std::int32_t));
  builder.for_range(
      level.bounds[group] / run.lanes, level.bounds[group + 1] / run.lanes, 1,
      [&](const Value& step) {
        const Value first = level.coordinates[step * words];
        const ir::Array bytes{level.coordinates.address(step * words + 1), DType::Int8, true};
        const Value offsets = load_input(bytes.pointer, {DType::Int8, run.lanes});
        LaneCoordinates columns{.mask = offsets >= 0, .window = {{first, offsets}}};
        for (int lane = 0; lane < run.lanes; ++lane) {
          columns.each.push_back(first + max(bytes[lane], 0));
        }
        if (run.prefetches) {
          prefetch(run.address(step * run.lanes + kEntriesAhead));
        }
        visited.set(visited.get() | columns.mask);
        run.step(step * run.lanes, columns);
      },
      "windows");
  return visited.get();
}

}  // namespace

extern constexpr Type kWindowed{
    .kind = LevelKind::Windowed,
    .name = "windowed",
    .run_in_lanes = run_windows,
};

}  // namespace fibril::levels
