// From a list of entries to a fibertree.

#include <algorithm>

#include "base/pages.hpp"
#include "tensor/arrays.hpp"
#include "tensor/combine.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"
#include "tensor/sort.hpp"

namespace fibril {
namespace {

/// A dense first level may have this many fibers per entry before it counts as mostly empty.
constexpr std::int64_t kFibersPerEntry = 16;
/// A dense first level of this many fibers is cheap, however empty.
constexpr std::int64_t kCheapFibers = 1 << 16;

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

/// Builds the levels from the top. Each entry's position in the last level built is kept.
class LevelBuilder {
 public:
  explicit LevelBuilder(std::int64_t count)
      : storage_(Buffer::zeroed(count, sizeof(std::int64_t))),
        position_(storage_.as<std::int64_t>()) {}

  Level add_dense(const IndexArray& keys, std::int64_t extent) {
    positions_ = saturating_multiply(positions_, extent);
    if (positions_ == kMaxInt64) {
      fail(ErrorKind::Memory,
           "the dense levels of this format would hold over 2^63 entries; "
           "use a compressed format such as csf");
    }
    visit_indices(keys, [&](auto key) {
      for (std::size_t at = 0; at < position_.size(); ++at) {
        position_[at] = position_[at] * extent + key[at];
      }
    });
    return {extent, positions_, {}, {}};
  }

  Level add_compressed(const IndexArray& keys, std::int64_t extent) {
    const IndexArray bounds =
        zeroed_indices(positions_ + 1, index_dtype_for(std::ssize(position_)));
    const IndexArray stored = allocate_indices(std::ssize(position_), keys.dtype);
    visit_indices(bounds, [&](auto bound) {
      visit_indices(keys, [&]<class Key>(std::span<Key> key) {
        compress(bound, key.data(), stored.buffer.as<Key>().data());
      });
    });
    const IndexArray used{truncate(stored.buffer, positions_ * size_of(keys.dtype)), keys.dtype};
    return {extent, positions_, bounds, convert_indices(used, index_dtype_for(extent))};
  }

  /// Entries that share a position are duplicates, and follow each other.
  [[nodiscard]] Buffer place_values(const Buffer& source, const Scalar& fill, Duplicates rule,
                                    FunctionRef<Shape(std::int64_t)> coordinates_of) const {
    Buffer values = filled_buffer(positions_, fill);
    visit_item(size_of(fill.dtype()), [&]<class Item>(Item) {
      const Item* from = source.as<Item>().data();
      const std::int64_t count = std::ssize(position_);
      for (std::int64_t at = 0, end = 1; at < count; at = end++) {
        while (end < count && position_[end] == position_[at]) {
          ++end;
        }
        Item* to = values.as<Item>().data() + position_[at];
        if (end == at + 1) {
          *to = from[at];
        } else {
          const auto coordinates = [&coordinates_of, at] { return coordinates_of(at); };
          combine_values(rule, fill.dtype(), from + at, end - at, coordinates).store(to);
        }
      }
    });
    return values;
  }

 private:
  template <class Bound, class Key>
  void compress(std::span<Bound> bound, const Key* key, Key* stored) {
    std::int64_t count = 0;
    std::int64_t previous_parent = -1;
    for (std::size_t at = 0; at < position_.size(); ++at) {
      const std::int64_t parent = position_[at];
      if (parent != previous_parent || key[at] != key[at - 1]) {
        stored[count++] = key[at];
        bound[parent + 1] = static_cast<Bound>(count);
      }
      previous_parent = parent;
      position_[at] = count - 1;
    }
    for (std::size_t fiber = 1; fiber < bound.size(); ++fiber) {
      bound[fiber] = std::max(bound[fiber], bound[fiber - 1]);  // empty fibers
    }
    positions_ = count;
  }

  Buffer storage_;
  std::span<std::int64_t> position_;
  std::int64_t positions_ = 1;
};

/// The coordinates of the entry that `sorting_order` puts at `place`.
Shape sorted_coordinates(const Entries& entries, const Buffer& order, std::int64_t place) {
  const std::int64_t entry = order.bytes() > 0 ? order.as<std::int64_t>()[place] : place;
  Shape coordinates;
  for (const IndexArray& mode : entries.coordinates) {
    coordinates.push_back(mode[entry]);
  }
  return coordinates;
}

Tensor pack_levels(const Entries& entries, const Format& format, const Scalar& fill,
                   Duplicates rule) {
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
  LevelBuilder builder(entries.count);
  auto pattern = std::make_shared<Pattern>(Pattern{entries.shape, format, {}, {}});
  for (int level = 0; level < format.depth(); ++level) {
    const IndexArray key = std::move(keys[level]);
    pattern->levels.push_back(format.levels[level].kind == LevelKind::Dense
                                  ? builder.add_dense(key, extents[level])
                                  : builder.add_compressed(key, extents[level]));
  }
  values = builder.place_values(values, fill, rule, [&](std::int64_t place) {
    return sorted_coordinates(entries, order, place);
  });
  return {format.is_dense() ? dense_pattern(entries.shape, format) : pattern, values, fill};
}

/// COO is CSF with every level's coordinates repeated down to the entries.
Tensor pack_coordinates(const Entries& entries, const Format& format, const Scalar& fill,
                        Duplicates rule) {
  Format compressed = format;
  for (LevelFormat& level : compressed.levels) {
    level.kind = LevelKind::Compressed;
  }
  const Tensor tree = pack_levels(entries, compressed, fill, rule);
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
    for (std::int64_t at = 0; at < entries.count; ++at) {
      if (coordinates[at] < 0 || coordinates[at] >= entries.shape[mode]) {
        fail(ErrorKind::Value, "entry {}: coordinate {} of mode {} is outside the shape {}", at,
             coordinates[at], mode, describe_shape(entries.shape));
      }
    }
  }
}

Tensor pack(const Entries& entries, const Format& format, const Scalar& fill, Duplicates rule) {
  return format.has(LevelKind::Coordinate) ? pack_coordinates(entries, format, fill, rule)
                                           : pack_levels(entries, format, fill, rule);
}

Tensor pack(const Entries& entries, const Format& format, const Scalar& fill) {
  return pack(entries, format, fill, Duplicates::Sum);
}

}  // namespace fibril
