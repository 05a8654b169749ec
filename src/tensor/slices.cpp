// Repacks a constant matrix in the levels that levels/sliced.cpp describes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/arrays.hpp"
#include "tensor/convert.hpp"

namespace fibril {
namespace {

/// Rows are sorted within windows of this many: wider ones pad less, and scatter the reads more.
constexpr std::int64_t kWindow = 1024;
/// The most slots per entry at which slices still beat rows.
constexpr double kMostSlotsPerEntry = 1.6;
constexpr std::int64_t kNarrowColumns = 1 << 16;

Level sort_rows(const Level& entries, std::int64_t rows, int lanes) {
  const std::int64_t padded = round_up(rows, lanes);
  const Level level{rows, padded, allocate_indices(padded, DType::Int32),
                    allocate_indices(padded, DType::Int32)};
  const std::span<std::int32_t> order = level.coordinates.buffer.as<std::int32_t>();
  const auto length = [&](std::int64_t row) {
    return static_cast<std::int32_t>(entries.bounds[row + 1] - entries.bounds[row]);
  };
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t first = 0; first < rows; first += kWindow) {
    std::ranges::stable_sort(order.subspan(first, std::min(kWindow, rows - first)), std::greater(),
                             length);
  }
  std::ranges::fill(order.subspan(rows), order[rows - 1]);
  std::ranges::transform(order, level.bounds.buffer.as<std::int32_t>().begin(), length);
  return level;
}

/// The entries' items in the order of the slots. Padding repeats a neighbour, whose column is in
/// cache.
template <class Item, class Read>
Buffer lay_out(const Level& entries, const Level& rows, int lanes, std::int64_t slots,
               const Read& read) {
  Buffer buffer = Buffer::allocate(slots, sizeof(Item));
  Item* next = buffer.as<Item>().data();
  for (std::int64_t first = 0; first < rows.positions; first += lanes) {
    for (std::int64_t step = 0; step < rows.bounds[first]; ++step) {
      for (std::int64_t lane = first; lane < first + lanes; ++lane, ++next) {
        *next = step < rows.bounds[lane]
                    ? static_cast<Item>(read(entries.bounds[rows.coordinates[lane]] + step))
                    : next[-1];
      }
    }
  }
  return buffer;
}

bool is_exact_in_float32(const Tensor& matrix) {
  return matrix.dtype() == DType::Float64 &&
         std::ranges::all_of(matrix.values().as<double>().first(matrix.nnz()), [](double value) {
           // Subnormal floats are slow to widen on some processors.
           const auto narrow = static_cast<float>(value);
           return narrow == value && std::fpclassify(narrow) != FP_SUBNORMAL;
         });
}

}  // namespace

std::optional<Tensor> pack_slices(const Tensor& matrix, int lanes) {
  const Level& entries = matrix.pattern()->levels[1];
  const std::int64_t row_count = matrix.pattern()->levels[0].extent;
  if (entries.positions == 0 || std::max(row_count + lanes, entries.extent) > kMaxInt32) {
    return std::nullopt;
  }
  const Level rows = sort_rows(entries, row_count, lanes);
  const IndexArray starts = zeroed_indices(rows.positions / lanes + 1, DType::Int64);
  std::int64_t slots = 0;
  for (std::int64_t first = 0; first < rows.positions; first += lanes) {
    slots += lanes * rows.bounds[first];
    starts.buffer.as<std::int64_t>()[first / lanes + 1] = slots;
  }
  if (static_cast<double>(slots) > kMostSlotsPerEntry * static_cast<double>(entries.positions)) {
    return std::nullopt;
  }
  const auto column = [&](std::int64_t entry) { return entries.coordinates[entry]; };
  const IndexArray columns =
      entries.extent <= kNarrowColumns
          ? IndexArray{lay_out<std::uint16_t>(entries, rows, lanes, slots, column), DType::UInt16}
          : IndexArray{lay_out<std::int32_t>(entries, rows, lanes, slots, column), DType::Int32};
  auto pattern = std::make_shared<Pattern>(*matrix.pattern());
  pattern->format.levels[0].kind = LevelKind::Permuted;
  pattern->format.levels[1].kind = LevelKind::Sliced;
  pattern->levels = {rows, {entries.extent, slots, starts, columns}};
  if (is_exact_in_float32(matrix)) {
    const auto value = [&](std::int64_t entry) { return matrix.values().as<double>()[entry]; };
    return Tensor(pattern, lay_out<float>(entries, rows, lanes, slots, value),
                  matrix.fill().cast(DType::Float32));
  }
  Buffer values;
  visit_item(size_of(matrix.dtype()), [&]<class Item>(Item) {
    values = lay_out<Item>(entries, rows, lanes, slots,
                           [&](std::int64_t entry) { return matrix.values().as<Item>()[entry]; });
  });
  return Tensor(pattern, values, matrix.fill());
}

}  // namespace fibril
