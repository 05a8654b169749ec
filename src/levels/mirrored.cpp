// A product with a matrix beyond the caches waits for memory, and a symmetric one need only be half
// read. A mirrored matrix is cut into panels of rows. Where two entries are equal and each other's
// mirror image, and one panel has both, it stores the upper one alone. So a panel adds to no rows
// but its own, and threads need no results of their own.
//
//   level 0, dense
//   level 1, mirrored:  bounds = where each panel's values start
//                       coordinates = for each row, two 16-bit counts: of its lone entries, and of
//                                     those with images; and then their columns, in that order
//
// `mirror_rows` makes one.

#include "levels/level.hpp"

namespace fibril::levels {
namespace {

void run_panel(const Reader& level, const MirrorRun& run) {
  ir::Builder& builder = *level.builder;
  const ir::Variable next = builder.variable(level.bounds[level.parent / run.rows], "position");
  const auto run_row = [&](const Value& row) {
    const Value begin = next.get();
    const ir::Array counts{level.coordinates.address(begin + row), DType::UInt16, true};
    const Value middle = begin + counts[0];
    const Value end = middle + counts[1];
    const ir::Array columns{level.coordinates.address(row + 1), DType::Int32, true};
    next.set(end);
    prefetch(columns.address(begin + kEntriesAhead));
    run.run_row(row, begin < end, [&] {
      builder.for_range(begin, middle, 1,
                        [&](const Value& at) { run.take(at, columns[at], false); });
      const Value odd_end = middle + (counts[1] & 1);
      builder.when(middle < odd_end, [&] { run.take(middle, columns[middle], true); });
      builder.for_range(odd_end, end, 2, [&](const Value& at) {
        const std::vector<Value> two = columns.read_each(at, 2);
        run.take(at, two[0], true);
        run.take(at + 1, two[1], true);
      });
    });
  };
  builder.for_range(level.parent, min(level.parent + run.rows, level.extent), 1, run_row,
                    "rows of a panel");
}

}  // namespace

extern constexpr Type kMirrored{
    .kind = LevelKind::Mirrored, .name = "mirrored", .run_mirrored = run_panel};

}  // namespace fibril::levels
