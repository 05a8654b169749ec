// From a list of entries to a fibertree.

#include <algorithm>

#include "base/cpu.hpp"
#include "levels/level.hpp"
#include "tensor/arrays.hpp"
#include "tensor/combine.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"
#include "tensor/rows.hpp"
#include "tensor/sort.hpp"

namespace fibril {
namespace {

/// A dense first level may have this many fibers per entry before it counts as mostly empty.
constexpr std::int64_t kFibersPerEntry = 16;
/// A dense first level of this many fibers is cheap, however empty.
constexpr std::int64_t kCheapFibers = 1 << 16;

template <class Index>
FIBRIL_MULTIVERSION bool lie_below(const Index* coordinates, std::int64_t count,
                                   std::int64_t extent) {
  Index least = 0;
  Index largest = -1;
  for (std::int64_t at = 0; at < count; ++at) {
    least = std::min(least, coordinates[at]);
    largest = std::max(largest, coordinates[at]);
  }
  return least == 0 && largest < extent;
}

/// The coordinates of the entries at one level of `format`.
IndexArray level_keys(const Entries& entries, const Format& format, int level) {
  const IndexArray& coordinates = entries.coordinates[format.levels[level].mode];
  if (!format.is_blocked()) {
    return coordinates;
  }
  const std::int64_t extent = level_extent(format, level, entries.shape);
  IndexArray keys = allocate_indices(entries.count, DType::Int64);
  for (std::int64_t at = 0; at < entries.count; ++at) {
    keys.buffer.as<std::int64_t>()[at] = coordinates[at] / format.levels[level].scale % extent;
  }
  return keys;
}

/// Puts each entry's value at its position. Those that share one are duplicates, and follow each
/// other.
void place_values(const Buffer& source, std::span<const std::int64_t> positions,
                  const Buffer& target, DType dtype, Merge merge,
                  FunctionRef<Shape(std::int64_t)> coordinates_of) {
  visit_item(size_of(dtype), [&]<class Item>(Item) {
    const Item* from = source.as<Item>().data();
    const std::int64_t count = std::ssize(positions);
    for (std::int64_t at = 0, end = 1; at < count; at = end++) {
      while (end < count && positions[end] == positions[at]) {
        ++end;
      }
      Item* to = target.as<Item>().data() + positions[at];
      if (end == at + 1) {
        *to = from[at];
      } else {
        const auto coordinates = [&coordinates_of, at] { return coordinates_of(at); };
        combine_values(merge, dtype, from + at, end - at, coordinates).store(to);
      }
    }
  });
}

/// The coordinates of the entry that `sorting_order` puts at `place`.
Shape sorted_coordinates(const Entries& entries, const Buffer& order, std::int64_t place) {
  const std::int64_t entry = order.bytes() > 0 ? order.as<std::int64_t>()[place] : place;
  Shape coordinates;
  for (const IndexArray& mode : entries.coordinates) {
    coordinates.push_back(mode[entry]);
  }
  return coordinates;
}

Tensor pack_levels(const Entries& entries, const Format& format, const Scalar& fill, Merge merge) {
  std::vector<IndexArray> keys;
  Shape extents;
  for (int level = 0; level < format.depth(); ++level) {
    keys.push_back(level_keys(entries, format, level));
    extents.push_back(level_extent(format, level, entries.shape));
  }
  Buffer values = entries.values;
  const Buffer order = sorting_order(keys, extents, entries.count);
  if (order.bytes() > 0) {
    for (IndexArray& key : keys) {
      key.buffer = gather_items(key.buffer, size_of(key.dtype), order.as<const std::int64_t>());
    }
    values = gather_items(values, size_of(entries.dtype), order.as<const std::int64_t>());
  }
  // Each entry's position in the last level built.
  const Buffer storage = Buffer::zeroed(entries.count, sizeof(std::int64_t));
  const std::span<std::int64_t> positions = storage.as<std::int64_t>();
  std::int64_t count = 1;
  auto pattern = std::make_shared<Pattern>(Pattern{entries.shape, format, {}, {}});
  for (int level = 0; level < format.depth(); ++level) {
    const IndexArray key = std::move(keys[level]);
    const levels::Type& type = levels::type_of(format.levels[level].kind);
    count =
        pattern->levels.emplace_back(type.pack(positions, count, key, extents[level])).positions;
  }
  const Buffer placed = filled_buffer(count, fill);
  place_values(values, positions, placed, fill.dtype(), merge,
               [&](std::int64_t place) { return sorted_coordinates(entries, order, place); });
  return {format.is_dense() ? dense_pattern(entries.shape, format) : pattern, placed, fill};
}

/// COO is CSF with every level's coordinates repeated down to the entries.
Tensor pack_coordinates(const Entries& entries, const Format& format, const Scalar& fill,
                        Merge merge) {
  Format compressed = format;
  for (LevelFormat& level : compressed.levels) {
    level.kind = LevelKind::Compressed;
  }
  const Tensor tree = pack_levels(entries, compressed, fill, merge);
  const Entries sorted = unpack(tree);
  auto pattern = std::make_shared<Pattern>(Pattern{entries.shape, format, {}, {}});
  pattern->compressed = tree.pattern();
  for (const LevelFormat& level : format.levels) {
    pattern->levels.push_back(
        {entries.shape[level.mode], sorted.count, {}, sorted.coordinates[level.mode]});
  }
  return {pattern, sorted.values, fill};
}

}  // namespace

std::int64_t level_extent(const Format& format, int level, const Shape& shape) {
  const LevelFormat& own = format.levels[level];
  for (int outer = 0; outer < level; ++outer) {
    if (format.levels[outer].mode == own.mode) {
      return format.levels[outer].scale;
    }
  }
  return ceil_divide(shape[own.mode], own.scale);
}

Format default_sparse_format(const Shape& shape, std::int64_t entries) {
  Format format = Format::uniform(LevelKind::Compressed, static_cast<int>(shape.size()));
  if (shape.size() > 1 && (shape[0] <= kCheapFibers || shape[0] / kFibersPerEntry <= entries)) {
    format.levels[0].kind = LevelKind::Dense;
  }
  return format;
}

void check_entries(const Entries& entries) {
  check_shape(entries.shape);
  if (entries.coordinates.size() != entries.shape.size()) {
    fail(ErrorKind::Value, "the entries have {} coordinates each, and the shape {} needs {}",
         entries.coordinates.size(), describe_shape(entries.shape), entries.shape.size());
  }
  const auto values = static_cast<std::int64_t>(entries.values.bytes() / size_of(entries.dtype));
  if (entries.count < 0 || values < entries.count) {
    fail(ErrorKind::Value, "there are {} values for {} entries", values, entries.count);
  }
  for (std::size_t mode = 0; mode < entries.shape.size(); ++mode) {
    const IndexArray& coordinates = entries.coordinates[mode];
    check_index_dtype(coordinates.dtype);
    if (coordinates.size() < entries.count) {
      fail(ErrorKind::Value, "mode {} has {} coordinates for {} entries", mode, coordinates.size(),
           entries.count);
    }
    const bool are_inside = visit_indices(coordinates, [&](auto list) {
      return lie_below(list.data(), entries.count, entries.shape[mode]);
    });
    for (std::int64_t at = 0; !are_inside && at < entries.count; ++at) {
      if (coordinates[at] < 0 || coordinates[at] >= entries.shape[mode]) {
        fail(ErrorKind::Value, "entry {}: coordinate {} of mode {} is outside the shape {}", at,
             coordinates[at], mode, describe_shape(entries.shape));
      }
    }
  }
}

Tensor pack(const Entries& entries, const Format& format, const Scalar& fill, Merge merge) {
  if (is_dense_over_compressed(format) &&
      std::max(entries.count, std::ranges::max(entries.shape)) < kMaxInt32) {
    return pack_matrix(entries, format, fill, merge);
  }
  return format.has(LevelKind::Coordinate) ? pack_coordinates(entries, format, fill, merge)
                                           : pack_levels(entries, format, fill, merge);
}

}  // namespace fibril
