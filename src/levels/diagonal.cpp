// The format `dia`: whole diagonals of a matrix, under a dense level of rows. The values of one
// diagonal follow each other, so neighbouring rows read neighbouring values and columns. Nothing
// outside the matrix is stored. A slot is the number of a diagonal.
//
//   coordinates = each diagonal's offset, which is a column minus its row, rising
//   bounds      = how many there are, and then for each a position minus its row

#include <algorithm>
#include <map>

#include "levels/dense.hpp"
#include "levels/indices.hpp"
#include "levels/seek.hpp"

namespace fibril::levels {
namespace diagonal {
namespace {

/// Memory serves this many diagonals at once at full speed. More are fetched one after another, in
/// bands that are long enough to stream and short enough to stay in the cache.
constexpr int kMostStreams = 16;
constexpr int kBandRows = 4096;

Level pack(std::span<std::int64_t> positions, std::int64_t rows, const IndexArray& keys,
           std::int64_t extent) {
  std::map<std::int64_t, std::int64_t> origins;  // by offset
  for (std::int64_t at = 0; at < std::ssize(positions); ++at) {
    origins.try_emplace(keys[at] - positions[at]);
  }
  Level level{extent, 0, allocate_indices(std::ssize(origins) + 1, DType::Int64),
              allocate_indices(std::ssize(origins), DType::Int64)};
  std::int64_t* bound = level.bounds.buffer.as<std::int64_t>().data();
  std::int64_t* coordinate = level.coordinates.buffer.as<std::int64_t>().data();
  *bound++ = std::ssize(origins);
  for (auto& [offset, origin] : origins) {
    const std::int64_t first_row = std::max<std::int64_t>(-offset, 0);
    const std::int64_t length = std::min(rows - first_row, extent - (first_row + offset));
    if (length > kMaxInt64 - level.positions) {
      fail(ErrorKind::Memory, "these diagonals would hold over 2^63 entries; use dcsr");
    }
    *coordinate++ = offset;
    *bound++ = origin = level.positions - first_row;
    level.positions += length;
  }
  for (std::int64_t at = 0; at < std::ssize(positions); ++at) {
    positions[at] += origins[keys[at] - positions[at]];
  }
  return level;
}

std::int64_t seek(const Level& level, std::int64_t row, std::int64_t column) {
  const std::span<std::int64_t> offsets = level.coordinates.buffer.as<std::int64_t>();
  return std::ranges::lower_bound(offsets, std::min(column, level.extent) - row) - offsets.begin();
}

Value column(const Reader& level, const Value& slot, const Value& exists) {
  return level.parent + read_if(level.coordinates, slot, exists);
}

Value position(const Reader& level, const Value& slot, const Value& exists) {
  return level.parent + read_if(level.bounds, slot + 1, exists);
}

/// The diagonals that cross any of `rows` rows from the parent on. Away from the corners, all do.
Fiber crossing(const Reader& level, int rows) {
  const Fiber all{0, level.bounds[0]};
  const ir::Variable begin = level.builder->variable(all.begin);
  const ir::Variable end = level.builder->variable(all.end);
  const Value any = all.end > 0;
  const Value is_cut =
      (column(level, 0, any) < 1 - rows) | (column(level, all.end - 1, any) >= level.extent);
  level.builder->rarely(is_cut, [&] {
    begin.set(search(level, all, 1 - rows));
    end.set(search(level, all, level.extent));
  });
  return {begin.get(), end.get()};
}

Fiber fiber(const Reader& level, const Value& present) {
  const Fiber own = crossing(level, 1);
  return {own.begin, select(present, own.end, own.begin)};
}

/// Brings one diagonal's values for a band of rows into the cache. A processor streams from memory
/// only for loads, and a load stays in the code only if something uses it.
void fetch_band(const Reader& level, const Value& rows, const Value& slot, const LaneRun& run) {
  const Value first = column(level, slot, true);
  const Value end = min(min(level.extent - first, rows - level.parent), kBandRows);
  const Value origin = position(level, slot, true);
  level.builder->for_range(max(0 - first, 0), end, run.lanes, [&](const Value& row) {
    const Value byte = load_input(run.address(origin + row), {DType::UInt8});
    prefetch(offset(run.address(origin), convert(byte, DType::Int64), 1));
  });
}

Value run_in_lanes(const Reader& level, const Reader& above, const LaneRun& run) {
  ir::Builder& builder = *level.builder;
  const Value real_rows = dense::rising_from(above, level.parent, run.lanes).mask;
  const ir::Variable visited = builder.variable(broadcast(Value(false), run.lanes));
  const auto visit = [&](const Value& slot) {
    const Value first = column(level, slot, true);
    LaneCoordinates columns = dense::rising_from(level, first, run.lanes);
    const auto step = [&](const Value& mask) {
      columns.mask = mask;
      run.step(position(level, slot, true), columns);
    };
    const Value mask = real_rows & columns.mask;
    visited.set(visited.get() | mask);
    const Value is_cut = (first < 0) | (first + run.lanes > level.extent) |
                         (level.parent + run.lanes > above.extent);
    builder.rarely(is_cut, [&] { step(mask); }, [&] { step(true); });
  };
  const Fiber slots = crossing(level, run.lanes);
  if (run.prefetches) {
    builder.rarely(
        equal(level.parent & (kBandRows - 1), 0) & (slots.end - slots.begin > kMostStreams), [&] {
          builder.for_range(slots.begin, slots.end, 1,
                            [&](const Value& slot) { fetch_band(level, above.extent, slot, run); });
        });
  }
  builder.for_range(slots.begin, slots.end, 1, visit, "diagonals");
  return visited.get();
}

}  // namespace
}  // namespace diagonal

extern constexpr Type kDiagonal{
    .kind = LevelKind::Diagonal,
    .name = "dia",
    .pads = true,
    .entry_cost = 2,  // it loads a position too, and each value of a row is on another cache line
    .pack = diagonal::pack,
    .seek = diagonal::seek,
    .entry =
        [](const Level& level, std::int64_t row, std::int64_t slot) {
          return Entry{row + level.coordinates[slot], row + level.bounds[slot + 1]};
        },
    .count_before = [](const Level& level, std::int64_t row,
                       std::int64_t rows) { return share_start(level.positions, row, rows); },
    .fiber = diagonal::fiber,
    .coordinate = diagonal::column,
    .position = diagonal::position,
    .run_in_lanes = diagonal::run_in_lanes,
};

}  // namespace fibril::levels
