// The unknowns of one node of a mesh have rows with the same columns. A shared matrix lists those
// once for each group of such rows, as small blocks of one column. The rows then share their loads
// of a dense operand, and a block is one vector.
//
//   level 0, permuted:  coordinates = the rows of each group;  bounds = their length
//   level 1, shared:    bounds = where each group's values start;  coordinates = its columns
//
// The values of a column's rows are neighbours. A group of too few rows repeats its last. The last
// block is followed by room for a whole vector. `repack_rows` makes one.

#include "levels/level.hpp"

namespace fibril::levels {
namespace {

constexpr int kEntriesPerLine = 8;

void run_shared_rows(const Reader& level, const RowRun& run) {
  const auto rows = static_cast<int>(run.lengths.size());
  const Value first = level.bounds[level.parent / rows] / rows;
  level.builder->for_range(first, first + run.lengths[0], 1, [&](const Value& slot) {
    const Value column = level.coordinates[slot];
    run.start_step(slot * rows);
    for (int row = 0; row < rows; ++row) {
      run.take(row, slot * rows + row, column);
    }
  });
}

Value run_blocks(const Reader& level, const Reader& above, const LaneRun& run) {
  const Value first = level.bounds[level.parent / run.lanes] / run.lanes;
  const Value length = above.bounds[level.parent];
  const Value whole_end = first + (length & -run.totals);
  const auto take = [&](const Value& slot) {
    run.step(slot * run.lanes, {{level.coordinates[slot]}});
  };
  level.builder->for_range(
      first, whole_end, run.totals,
      [&](const Value& slot) {
        for (int step = 0; step < run.totals; ++step) {
          if (run.prefetches && step * run.lanes % kEntriesPerLine < run.lanes) {
            prefetch(run.address((slot + step) * run.lanes + kEntriesAhead));
          }
          take(slot + step);
        }
      },
      "blocks");
  level.builder->for_range(whole_end, first + length, 1, take);
  return length > 0;
}

}  // namespace

extern constexpr Type kShared{
    .kind = LevelKind::Shared,
    .name = "shared",
    .run_in_lanes = run_blocks,
    .run_rows = run_shared_rows,
};

}  // namespace fibril::levels
