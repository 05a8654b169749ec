// The unknowns of one node of a mesh have rows with the same columns. A shared matrix lists those
// once for each group of such rows, which then share their loads of a dense operand.
//
//   level 0, permuted:  coordinates = the rows of each group;  bounds = their length
//   level 1, shared:    bounds = where each group's values start;  coordinates = its columns
//
// The values of a column's rows are neighbours. A group of too few rows repeats its last.
// `repack_rows` makes one.

#include "levels/level.hpp"

namespace fibril::levels {
namespace {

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

}  // namespace

extern constexpr Type kShared{
    .kind = LevelKind::Shared, .name = "shared", .run_rows = run_shared_rows};

}  // namespace fibril::levels
