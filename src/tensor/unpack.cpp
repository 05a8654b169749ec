// From a fibertree to a list of entries.

#include <algorithm>

#include "fibril/selection.hpp"
#include "tensor/arrays.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// The coordinates of one level, each repeated for the entries below it.
template <class Coordinate>
void repeat_coordinates(const Pattern& pattern, int depth, std::span<Coordinate> target) {
  const Level& level = pattern.levels[depth];
  const bool is_dense = pattern.format.levels[depth].kind == LevelKind::Dense;
  std::int64_t begin = 0;
  std::int64_t coordinate = -1;
  for (std::int64_t position = 0; position < level.positions; ++position) {
    const std::int64_t next = coordinate + 1 == level.extent ? 0 : coordinate + 1;
    coordinate = is_dense ? next : level.coordinates[position];
    std::int64_t end = position + 1;
    for (int below = depth + 1; below < pattern.format.depth(); ++below) {
      const Level& own = pattern.levels[below];
      end = pattern.format.levels[below].kind == LevelKind::Dense ? end * own.extent
                                                                  : own.bounds[end];
    }
    std::fill(target.begin() + begin, target.begin() + end, static_cast<Coordinate>(coordinate));
    begin = end;
  }
}

IndexArray entry_coordinates(const Pattern& pattern, int depth) {
  const Level& level = pattern.levels[depth];
  const LevelKind kind = pattern.format.levels[depth].kind;
  const bool is_last = depth + 1 == pattern.format.depth();
  if (kind == LevelKind::Coordinate || (kind == LevelKind::Compressed && is_last)) {
    return level.coordinates;
  }
  IndexArray repeated =
      allocate_indices(pattern.levels.back().positions, index_dtype_for(level.extent));
  visit_indices(repeated, [&](auto target) { repeat_coordinates(pattern, depth, target); });
  return repeated;
}

Entries unpack_levels(const Pattern& pattern, const Tensor& tensor) {
  Entries entries{pattern.shape, tensor.nnz(), {}, tensor.dtype(), tensor.values()};
  entries.coordinates.resize(pattern.shape.size());
  for (int depth = 0; depth < pattern.format.depth(); ++depth) {
    entries.coordinates[pattern.format.levels[depth].mode] = entry_coordinates(pattern, depth);
  }
  return entries;
}

Entries unpack_dense(const Tensor& tensor) {
  Pattern pattern = *tensor.pattern();
  std::int64_t positions = tensor.nnz() == 0 ? 0 : 1;
  for (const LevelFormat& level : pattern.format.levels) {
    positions *= pattern.shape[level.mode];
    pattern.levels.push_back({pattern.shape[level.mode], positions, {}, {}});
  }
  return unpack_levels(pattern, tensor.as_format(pattern.format));
}

}  // namespace

Entries unpack(const Tensor& tensor) {
  if (tensor.is_dense()) {
    return unpack_dense(tensor);
  }
  if (tensor.pattern()->compressed ||
      (is_plain(tensor.format()) && !tensor.format().is_blocked())) {
    return unpack_levels(*tensor.pattern(), tensor);
  }
  // Values in another order, or in blocks that reach outside the matrix, are found by a walk.
  const std::array<ModeRange, 2> whole{{{0, 1, tensor.shape()[0]}, {0, 1, tensor.shape()[1]}}};
  return select_entries(tensor, whole, std::array{0, 1}, kMaxInt64);
}

Entries select_entries(const Entries& entries, std::span<const std::int64_t> selection) {
  Entries selected = entries;
  selected.count = std::ssize(selection);
  for (IndexArray& coordinates : selected.coordinates) {
    coordinates.buffer = gather_items(coordinates.buffer, size_of(coordinates.dtype), selection);
  }
  selected.values = gather_items(entries.values, size_of(entries.dtype), selection);
  return selected;
}

Entries drop_fill(const Entries& entries, const Scalar& fill) {
  std::vector<std::int64_t> kept;
  visit_item(size_of(entries.dtype), [&]<class Item>(Item fill_bits) {
    fill.store(&fill_bits);
    const Item* values = entries.values.as<Item>().data();
    for (std::int64_t at = 0; at < entries.count; ++at) {
      if (values[at] != fill_bits && !Scalar::load(entries.dtype, values + at).same_value(fill)) {
        kept.push_back(at);
      }
    }
  });
  return std::ssize(kept) == entries.count ? entries : select_entries(entries, kept);
}

}  // namespace fibril
