#include "tensor/rows.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"

namespace fibril {
namespace {

/// Entries that are worth waking a thread to copy.
constexpr std::int64_t kSliceGrain = 1 << 16;
/// A fiber up to this long is quicker to count through than to search.
constexpr std::int64_t kShortFiber = 32;

Buffer items_of(const Buffer& buffer, DType dtype, std::int64_t begin, std::int64_t end) {
  return {buffer.data() + begin * size_of(dtype), (end - begin) * size_of(dtype), buffer.owner()};
}

/// Writes `count` indices from `first` on, each plus `shift`, to `target` from `place` on.
void copy_shifted(const IndexArray& source, std::int64_t first, std::int64_t count,
                  std::int64_t shift, const IndexArray& target, std::int64_t place) {
  visit_indices(source, [&](auto from) {
    visit_indices(target, [&]<class Index>(std::span<Index> to) {
      for (std::int64_t at = 0; at < count; ++at) {
        to[place + at] = static_cast<Index>(from[first + at] + shift);
      }
    });
  });
}

void copy_bytes(const Buffer& source, std::byte* target) {
  parallel_ranges(static_cast<std::int64_t>(source.bytes()), 8 * kSliceGrain,
                  [&](std::int64_t begin, std::int64_t end) {
                    std::copy(source.data() + begin, source.data() + end, target + begin);
                  });
}

template <class Index>
class MatrixSlicer {
 public:
  MatrixSlicer(const Tensor& matrix, const Level& level, const ModeRange& outer,
               const ModeRange& inner)
      : matrix_(matrix),
        bounds_(level.bounds.buffer.as<const Index>().data()),
        columns_(level.coordinates.buffer.as<const Index>().data()),
        outer_(outer),
        inner_(inner),
        is_whole_(inner.count == level.extent),
        grain_(kSliceGrain /
                   (1 + level.positions / std::max<std::int64_t>(level.bounds.size() - 1, 1)) +
               1),
        starts_(Buffer::allocate(outer.count, sizeof(Index))) {}

  /// The level of the result, and its values.
  std::pair<Level, Buffer> run() {
    constexpr DType kIndex = dtype_of<Index>();
    Level level{inner_.count, 0, allocate_indices(outer_.count + 1, kIndex)};
    Index* bounds = level.bounds.buffer.as<Index>().data();
    bounds[0] = 0;
    parallel_ranges(outer_.count, grain_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        bounds[row + 1] = count_row(row);
      }
    });
    std::partial_sum(bounds, bounds + outer_.count + 1, bounds);
    level.positions = bounds[outer_.count];
    level.coordinates = allocate_indices(level.positions, kIndex);
    const Buffer values = Buffer::allocate(level.positions, size_of(matrix_.dtype()));
    visit_item(size_of(matrix_.dtype()), [&]<class Item>(Item) {
      parallel_ranges(outer_.count, grain_, [&](std::int64_t begin, std::int64_t end) {
        copy_rows(begin, end, bounds, level.coordinates.buffer.as<Index>().data(),
                  values.as<Item>().data());
      });
    });
    return {level, values};
  }

 private:
  [[nodiscard]] bool is_taken(Index column) const {
    return static_cast<Index>(column - inner_.start) % static_cast<Index>(inner_.step) == 0;
  }

  /// Also notes where the row's copy starts reading.
  Index count_row(std::int64_t row) const {
    const std::int64_t source = outer_.start + row * outer_.step;
    const Index* begin = columns_ + bounds_[source];
    const Index* end = columns_ + bounds_[source + 1];
    if (!is_whole_) {
      const std::int64_t last = inner_.start + (inner_.count - 1) * inner_.step;
      const auto before = [begin, end](std::int64_t column) {
        return end - begin > kShortFiber
                   ? std::lower_bound(begin, end, column)
                   : begin + std::count_if(begin, end, [&](Index own) { return own < column; });
      };
      begin = before(std::min(inner_.start, last));
      end = inner_.count == 0 ? begin : before(std::max(inner_.start, last) + 1);
    }
    starts_.as<Index>()[row] = static_cast<Index>((inner_.step > 0 ? begin : end - 1) - columns_);
    return static_cast<Index>(
        std::abs(inner_.step) == 1 ? end - begin : std::count_if(begin, end, [&](Index own) {
          return is_taken(own);
        }));
  }

  template <class Item>
  void copy_rows(std::int64_t begin, std::int64_t end, const Index* bounds,
                 Index* __restrict columns, Item* __restrict values) const {
    const Item* source = matrix_.values().as<Item>().data();
    constexpr std::int64_t kChunk = 24;
    constexpr std::int64_t kRowsAhead = 12;
    const std::int64_t entries = matrix_.nnz();
    const auto first = static_cast<Index>(inner_.start);
    const auto step = static_cast<Index>(inner_.step);
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t soon = starts_.as<Index>()[std::min(row + kRowsAhead, end - 1)];
      __builtin_prefetch(columns_ + soon);
      __builtin_prefetch(source + soon);
      __builtin_prefetch(reinterpret_cast<const std::byte*>(source + soon) + Buffer::kAlignment);
      std::int64_t from = starts_.as<Index>()[row];
      const std::int64_t stop = bounds[row + 1];
      std::int64_t to = bounds[row];
      // Whole chunks mispredict less. What passes the row's end, the next rows overwrite.
      for (; step == 1 && to < stop && to + kChunk <= bounds[end] && from + kChunk <= entries;
           to += kChunk, from += kChunk) {
        std::array<Index, kChunk> own;
        std::memcpy(own.data(), columns_ + from, sizeof(own));
        std::ranges::transform(own, columns + to, [first](Index column) { return column - first; });
        std::memcpy(values + to, source + from, kChunk * sizeof(Item));
      }
      for (; step == 1 && to < stop; ++to, ++from) {
        columns[to] = columns_[from] - first;
        values[to] = source[from];
      }
      for (; step != 1 && to < stop; from += step > 0 ? 1 : -1) {
        const Index distance = columns_[from] - first;
        columns[to] = distance / step;
        values[to] = source[from];
        to += distance % step == 0 ? 1 : 0;
      }
    }
  }

  const Tensor& matrix_;
  const Index* bounds_;
  const Index* columns_;
  ModeRange outer_;
  ModeRange inner_;
  bool is_whole_;
  std::int64_t grain_;  // in rows
  Buffer starts_;
};

}  // namespace

Tensor rows_of(const Tensor& sparse, std::int64_t begin, std::int64_t end) {
  auto pattern = std::make_shared<Pattern>(*sparse.pattern());
  const std::int64_t first = begin;
  pattern->shape[pattern->format.levels[0].mode] = pattern->levels[0].extent = end - begin;
  for (int depth = 0; depth < pattern->format.depth(); ++depth) {
    Level& level = pattern->levels[depth];
    if (pattern->format.levels[depth].kind == LevelKind::Dense) {
      begin *= depth == 0 ? 1 : level.extent;
      end *= depth == 0 ? 1 : level.extent;
    } else if (depth == 0) {
      const auto positions = std::views::iota(std::int64_t{0}, level.positions);
      const auto before = [&](std::int64_t row) {
        return std::ranges::lower_bound(positions, row, {},
                                        [&](std::int64_t at) { return level.coordinates[at]; }) -
               positions.begin();
      };
      std::tie(begin, end) = std::pair(before(begin), before(end));
      const IndexArray rows =
          std::exchange(level.coordinates, allocate_indices(end - begin, level.coordinates.dtype));
      copy_shifted(rows, begin, end - begin, -first, level.coordinates, 0);
      level.bounds = zeroed_indices(2, level.bounds.dtype);
      visit_indices(level.bounds, [&]<class Index>(std::span<Index> bounds) {
        bounds[1] = static_cast<Index>(end - begin);
      });
    } else {
      const IndexArray bounds =
          std::exchange(level.bounds, allocate_indices(end - begin + 1, level.bounds.dtype));
      copy_shifted(bounds, begin, end - begin + 1, -bounds[begin], level.bounds, 0);
      std::tie(begin, end) = std::pair(bounds[begin], bounds[end]);
      level.coordinates.buffer =
          items_of(level.coordinates.buffer, level.coordinates.dtype, begin, end);
    }
    level.positions = end - begin;
  }
  return {pattern, items_of(sparse.values(), sparse.dtype(), begin, end), sparse.fill()};
}

Tensor join_rows(std::span<const std::optional<Tensor>> parts) {
  const Tensor& first = parts[0].value();
  if (parts.size() == 1) {
    return first;
  }
  auto pattern = std::make_shared<Pattern>(Pattern{first.shape(), first.format()});
  // By part, and one more: the rows, and the positions of the level above, that come before it.
  std::vector<std::int64_t> rows(parts.size() + 1);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    rows[part + 1] = rows[part] + parts[part].value().shape()[0];
  }
  pattern->shape[0] = rows.back();
  std::vector<std::int64_t> before(parts.size() + 1);
  for (int depth = 0; depth < first.format().depth(); ++depth) {
    const auto level_of = [&](std::size_t part) -> const Level& {
      return parts[part].value().pattern()->levels[depth];
    };
    const std::vector<std::int64_t> parents = before;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      before[part + 1] = before[part] + level_of(part).positions;
    }
    Level& level =
        pattern->levels.emplace_back(depth == 0 ? rows.back() : level_of(0).extent, before.back());
    if (first.format().levels[depth].kind == LevelKind::Dense) {
      continue;
    }
    const DType index = index_dtype_for(std::max(level.extent, level.positions));
    level.bounds = zeroed_indices(depth == 0 ? 2 : parents.back() + 1, index);
    level.coordinates = allocate_indices(level.positions, index);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const Level& own = level_of(part);
      copy_shifted(own.bounds, 1, own.bounds.size() - 1, before[part], level.bounds,
                   parents[part] + 1);
      copy_shifted(own.coordinates, 0, own.positions, depth == 0 ? rows[part] : 0,
                   level.coordinates, before[part]);
    }
  }
  const Buffer values = Buffer::allocate(before.back(), size_of(first.dtype()));
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Tensor& own = parts[part].value();
    copy_bytes(items_of(own.values(), own.dtype(), 0, own.nnz()),
               values.data() + before[part] * size_of(own.dtype()));
  }
  return {pattern, values, first.fill()};
}

Tensor rows_of_length(const Shape& shape, std::int64_t length, const Scalar& fill) {
  auto pattern =
      std::make_shared<Pattern>(Pattern{shape, Format::row_major(static_cast<int>(shape.size()))});
  pattern->format.levels.back().kind = LevelKind::Compressed;
  std::int64_t rows = 1;
  for (const std::int64_t extent : std::span(shape).first(shape.size() - 1)) {
    pattern->levels.push_back({extent, rows = saturating_multiply(rows, extent)});
  }
  const std::int64_t count = saturating_multiply(rows, length);
  const Buffer values = Buffer::allocate(count, size_of(fill.dtype()));
  const DType index = index_dtype_for(std::max(shape.back(), count));
  const Level& level = pattern->levels.emplace_back(
      shape.back(), count, allocate_indices(std::min(rows, kMaxInt64 - 1) + 1, index),
      allocate_indices(count, index));
  visit_indices(level.bounds, [&]<class Index>(std::span<Index> bounds) {
    for (std::int64_t row = 0; row <= rows; ++row) {
      bounds[row] = static_cast<Index>(row * length);
    }
  });
  return {pattern, values, fill};
}

Tensor slice_matrix(const Tensor& matrix, const ModeRange& outer, const ModeRange& inner) {
  Level level = matrix.pattern()->levels[1];
  auto pattern = std::make_shared<Pattern>(Pattern{matrix.shape(), matrix.format()});
  pattern->shape[matrix.format().levels[0].mode] = outer.count;
  pattern->shape[matrix.format().levels[1].mode] = inner.count;
  if (outer.step == 1 && inner.step == 1 && inner.count == level.extent && outer.count > 0) {
    const Tensor rows = rows_of(matrix, outer.start, outer.start + outer.count);
    pattern->levels = rows.pattern()->levels;
    const auto copy = [](const Buffer& source) {
      Buffer target = Buffer::allocate(static_cast<std::int64_t>(source.bytes()), 1);
      copy_bytes(source, target.data());
      return target;
    };
    pattern->levels[1].coordinates.buffer = copy(pattern->levels[1].coordinates.buffer);
    return {pattern, copy(rows.values()), matrix.fill()};
  }
  const bool is_narrow = level.bounds.dtype == DType::Int32 &&
                         level.coordinates.dtype == DType::Int32 && level.extent <= kMaxInt32;
  level.bounds = convert_indices(level.bounds, is_narrow ? DType::Int32 : DType::Int64);
  level.coordinates = convert_indices(level.coordinates, level.bounds.dtype);
  const ModeRange across{inner.start, inner.count > 1 ? inner.step : 1, inner.count};
  auto [sliced, values] = is_narrow
                              ? MatrixSlicer<std::int32_t>(matrix, level, outer, across).run()
                              : MatrixSlicer<std::int64_t>(matrix, level, outer, across).run();
  pattern->levels = {{outer.count, outer.count}, sliced};
  return {pattern, values, matrix.fill()};
}

}  // namespace fibril
