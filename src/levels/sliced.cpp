// A sliced matrix runs several rows at once, one per vector lane, so that short rows cost no
// mispredicted branches. Rows are sorted by length within windows and cut into slices of `lanes`.
// Step t of a slice holds entry t of each of its rows, and shorter rows are padded.
//
//   level 0, permuted:  coordinates = the row in each lane;   bounds = its length
//   level 1, sliced:    bounds = where each slice starts;     coordinates = columns
//
// The last slice repeats its last row, so that every lane is a real row and none needs a mask.
// `repack_rows` makes one.

#include "levels/level.hpp"

namespace fibril::levels {
namespace {

constexpr int kSlotsPerLine = 8;

/// The steps that every row has need no mask. Rows are sorted, so those are most.
Value run_slice(const Reader& level, const Reader& above, const LaneRun& run) {
  const auto take = [&](const Value& position, const Value& mask, bool prefetches) {
    if (prefetches) {
      prefetch(run.address(position + kEntriesAhead));
      prefetch(level.coordinates.address(position + kEntriesAhead));
    }
    run.step(position, {level.coordinates.read_each(position, run.lanes), {}, mask});
  };
  constexpr int kMostUnrolled = 4;
  const int unrolled = run.totals <= kMostUnrolled ? run.totals : 1;
  const Value slice = level.parent / run.lanes;
  const Value full_steps = above.bounds[level.parent + (run.lanes - 1)] & -unrolled;
  const Value full_end = level.bounds[slice] + full_steps * run.lanes;
  level.builder->for_range(
      level.bounds[slice], full_end, unrolled * run.lanes,
      [&](const Value& position) {
        for (int first = 0; first < unrolled * run.lanes; first += run.lanes) {
          take(position + first, true, run.prefetches && first % kSlotsPerLine == 0);
        }
      },
      "full steps of a slice");
  const Value lengths = load_input(above.bounds.address(level.parent), {DType::Int32, run.lanes});
  const ir::Variable left =
      level.builder->variable(lengths - convert(full_steps, DType::Int32), "entries left");
  level.builder->for_range(
      full_end, level.bounds[slice + 1], run.lanes,
      [&](const Value& position) {
        take(position, left.get() > 0, run.prefetches);
        left.add(-1);
      },
      "masked steps of a slice");
  return lengths > 0;
}

void run_slice_by_rows(const Reader& level, const RowRun& run) {
  const auto rows = static_cast<int>(run.lengths.size());
  const Value start = level.bounds[level.parent / rows];
  const auto take_steps = [&](const Value& begin, const Value& end, bool is_ragged) {
    level.builder->for_range(begin, end, 1, [&](const Value& step) {
      const Value position = start + step * rows;
      run.start_step(position);
      for (int row = 0; row < rows - (is_ragged ? 1 : 0); ++row) {
        level.builder->when(is_ragged && row > 0 ? step < run.lengths[row] : true, [&] {
          run.take(row, position + row, level.coordinates[position + row]);
        });
      }
    });
  };
  take_steps(0, run.lengths.back(), false);
  take_steps(run.lengths.back(), run.lengths[0], true);
}

}  // namespace

extern constexpr Type kPermuted{
    .kind = LevelKind::Permuted,
    .is_full = true,
    .rows = [](const Reader& level, const Value& first,
               int lanes) { return LaneCoordinates{level.coordinates.read_each(first, lanes)}; },
};

extern constexpr Type kSliced{
    .kind = LevelKind::Sliced,
    .name = "sliced",
    .run_in_lanes = run_slice,
    .run_rows = run_slice_by_rows,
};

}  // namespace fibril::levels
