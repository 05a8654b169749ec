// Drops the entries that equal the fill: they are counted, and then copied.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/cpu.hpp"
#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"
#include "tensor/entries.hpp"
#include "tensor/rows.hpp"

namespace fibril {
namespace {

/// Values that are worth waking a thread to look at.
constexpr std::int64_t kPruneGrain = 1 << 16;

/// Whether an item is not the fill, by its bits. `mask` leaves out the signs of a zero.
template <class Item>
struct DiffersInBits {
  Item mask;
  Item fill;

  bool operator()(Item item) const { return (item & mask) != fill; }
};

/// Calls `body` with an item of the tensor's size, and a test of whether one is not the fill.
template <class Body>
void visit_test(const Scalar& fill, const Body& body) {
  const DType dtype = fill.dtype();
  visit_item(size_of(dtype), [&]<class Item>(Item bits) {
    if constexpr (std::is_integral_v<Item>) {
      if (fill.is_zero() ||
          (!is_complex(dtype) && dtype != DType::Bool && !std::isnan(fill.as_real()))) {
        Item signs = 0;
        Scalar(std::complex(-0.0, -0.0)).cast(dtype).store(&signs);
        fill.store(&bits);
        const auto mask = static_cast<Item>(fill.is_zero() ? ~signs : ~Item{0});
        body(bits, DiffersInBits<Item>{mask, static_cast<Item>(bits & mask)});
        return;
      }
    }
    body(bits, [&](const Item& item) { return !Scalar::load(dtype, &item).same_value(fill); });
  });
}

template <class Item, class Test>
FIBRIL_MULTIVERSION std::int64_t count_kept(const Item* items, std::int64_t count,
                                            std::int64_t stride, Test keeps) {
  std::int64_t kept = 0;
  for (std::int64_t at = 0; at < count; ++at) {
    kept += keeps(items[at * stride]) ? 1 : 0;
  }
  return kept;
}

/// Copies the `kept` items of a dense row that pass, and their coordinates.
template <class Item, class Index, class Test>
FIBRIL_MULTIVERSION void copy_kept(const Item* items, std::int64_t count, std::int64_t stride,
                                   Test keeps, std::int64_t kept, Index* coordinates,
                                   Item* values) {
  constexpr std::uint32_t kBits = 32;
  for (std::int64_t first = 0, done = 0; done < kept && first < count; first += kBits) {
    const auto test = [&](std::int64_t length, std::int64_t step) {
      std::uint32_t bits = 0;
      for (std::uint32_t at = 0; at < length; ++at) {
        bits |= static_cast<std::uint32_t>(keeps(items[(first + at) * step])) << at;
      }
      return bits;
    };
    const bool is_plain = stride == 1 && first + kBits <= count;
    for (std::uint32_t bits = is_plain ? test(kBits, 1)
                                       : test(std::min<std::int64_t>(kBits, count - first), stride);
         bits != 0 && done < kept; bits &= bits - 1, ++done) {
      const std::int64_t at = first + std::countr_zero(bits);
      coordinates[done] = static_cast<Index>(at);
      values[done] = items[at * stride];
    }
  }
}

/// Copies the entries that pass in some rows, to the positions from `next` up to `end`.
template <class Item, class Index, class Test>
void copy_kept_rows(const Tensor& tensor, std::int64_t row, std::int64_t last, Test keeps,
                    std::int64_t next, std::int64_t end, const Level& target, Item* values) {
  const Level& source = tensor.pattern()->levels.back();
  const Index* bounds = source.bounds.buffer.as<Index>().data();
  const Index* from = source.coordinates.buffer.as<Index>().data();
  const Item* items = tensor.values().as<Item>().data();
  Index* coordinates = target.coordinates.buffer.as<Index>().data();
  for (; row < last; ++row) {
    for (std::int64_t at = bounds[row], stop = bounds[row + 1]; at < stop && next < end; ++at) {
      coordinates[next] = from[at];
      values[next] = items[at];
      next += keeps(items[at]) ? 1 : 0;
    }
    target.bounds.buffer.as<Index>()[row + 1] = static_cast<Index>(next);
  }
}

bool has_only_sparse_rows(const Tensor& tensor) {
  const std::vector<LevelFormat>& levels = tensor.format().levels;
  const Level& last = tensor.pattern()->levels.back();
  return levels.back().kind == LevelKind::Compressed &&
         last.bounds.dtype == last.coordinates.dtype &&
         std::ranges::count(levels, LevelKind::Dense, &LevelFormat::kind) + 1 == std::ssize(levels);
}

}  // namespace

Tensor compress(const Tensor& dense) {
  const Pattern& source = *dense.pattern();
  auto pattern = std::make_shared<Pattern>(Pattern{source.shape, source.format});
  pattern->format.levels.back().kind = LevelKind::Compressed;
  const std::span<const LevelFormat> outer =
      std::span(source.format.levels).first(source.shape.size() - 1);
  const int mode = source.format.levels.back().mode;
  const std::int64_t length = source.shape[mode];
  if (dense.nnz() == 0) {
    return pack(unpack(dense), Format::uniform(LevelKind::Compressed, dense.rank()), dense.fill());
  }
  std::int64_t rows = 1;
  for (const LevelFormat& level : outer) {
    pattern->levels.push_back({source.shape[level.mode], rows *= source.shape[level.mode]});
  }
  const auto start_of = [&](std::int64_t row) {
    std::int64_t offset = 0;
    for (auto level = outer.rbegin(); level != outer.rend(); ++level) {
      const bool is_first = level + 1 == outer.rend();
      offset += (is_first ? row : row % source.shape[level->mode]) * source.strides[level->mode];
      row = is_first ? 0 : row / source.shape[level->mode];
    }
    return offset;
  };
  const std::int64_t grain = ceil_divide(kPruneGrain, length);
  const IndexArray ends = zeroed_indices(rows + 1, index_dtype_for(dense.nnz()));
  Level& level = pattern->levels.emplace_back(length);
  Buffer values;
  visit_test(dense.fill(), [&]<class Item>(Item, const auto& keeps) {
    const auto* items = reinterpret_cast<const Item*>(dense.values().data());
    visit_indices(ends, [&]<class Index>(std::span<Index> bounds) {
      parallel_ranges(rows, grain, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          bounds[row + 1] = static_cast<Index>(
              count_kept(items + start_of(row), length, source.strides[mode], keeps));
        }
      });
      std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
      level.positions = bounds[rows];
      level.coordinates = allocate_indices(level.positions, ends.dtype);
      values = Buffer::allocate(level.positions, sizeof(Item));
      parallel_ranges(rows, grain, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          copy_kept(items + start_of(row), length, source.strides[mode], keeps,
                    bounds[row + 1] - bounds[row],
                    level.coordinates.buffer.as<Index>().data() + bounds[row],
                    values.as<Item>().data() + bounds[row]);
        }
      });
    });
  });
  const DType index = index_dtype_for(std::max(length, level.positions));
  level.bounds = convert_indices(ends, index);
  level.coordinates = convert_indices(level.coordinates, index);
  return {pattern, values, dense.fill()};
}

Tensor without_fill(const Tensor& tensor) {
  if (tensor.is_dense()) {
    return tensor;
  }
  if (!has_only_sparse_rows(tensor)) {
    return pack(drop_fill(unpack(tensor), tensor.fill()), tensor.format(), tensor.fill());
  }
  const Level& source = tensor.pattern()->levels.back();
  const std::int64_t rows = source.bounds.size() - 1;
  const int parts =
      static_cast<int>(std::clamp<std::int64_t>(tensor.nnz() / kPruneGrain, 1, num_threads()));
  const auto first_row = [&](std::int64_t part) { return share_start(rows, part, parts); };
  Tensor result = tensor;
  visit_test(tensor.fill(), [&]<class Item>(Item, const auto& keeps) {
    std::vector<std::int64_t> starts(parts + 1);
    parallel_for(parts, parts, [&](std::int64_t part, int) {
      const std::int64_t begin = source.bounds[first_row(part)];
      starts[part + 1] = count_kept(tensor.values().as<Item>().data() + begin,
                                    source.bounds[first_row(part + 1)] - begin, 1, keeps);
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    if (starts.back() == tensor.nnz()) {
      return;
    }
    auto pattern = std::make_shared<Pattern>(
        Pattern{tensor.shape(), tensor.format(), tensor.pattern()->levels});
    const Level& level = pattern->levels.back() = {
        source.extent, starts.back(), zeroed_indices(rows + 1, source.bounds.dtype),
        allocate_indices(starts.back(), source.bounds.dtype)};
    result = {pattern, Buffer::allocate(starts.back(), sizeof(Item)), tensor.fill()};
    parallel_for(parts, parts, [&](std::int64_t part, int) {
      visit_indices(level.bounds, [&]<class Index>(std::span<Index>) {
        copy_kept_rows<Item, Index>(tensor, first_row(part), first_row(part + 1), keeps,
                                    starts[part], starts[part + 1], level,
                                    result.values().as<Item>().data());
      });
    });
  });
  return result;
}

}  // namespace fibril
