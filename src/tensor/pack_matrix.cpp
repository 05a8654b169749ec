// From a list of entries to CSR or CSC: a counting sort by rows, and then a sort of each row.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/pages.hpp"
#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"
#include "tensor/rows.hpp"
#include "tensor/sort.hpp"

namespace fibril {
namespace {

/// Entries that make a thread's own counters worth their cost.
constexpr std::int64_t kPackGrain = 1 << 14;

template <class Item>
class MatrixPacker {
 public:
  MatrixPacker(const Entries& entries, const Format& format, Merge merge)
      : entries_(entries),
        merge_(merge),
        outer_(format.levels[0].mode),
        row_count_(entries.shape[outer_]),
        parts_(static_cast<int>(std::clamp<std::int64_t>(
            entries.count / std::max(kPackGrain, row_count_), 1, num_threads()))),
        level_{entries.shape[1 - outer_], 0, zeroed_indices(row_count_ + 1, DType::Int32),
               allocate_indices(entries.count, DType::Int32)},
        bounds_(level_.bounds.buffer.as<std::int32_t>().data()),
        values_(Buffer::allocate(entries.count, sizeof(Item))),
        columns_(level_.coordinates.buffer.as<std::int32_t>().data()),
        items_(values_.as<Item>().data()) {}

  std::pair<Level, Buffer> run() {
    visit_indices(entries_.coordinates[outer_], [&](auto rows) {
      visit_indices(entries_.coordinates[1 - outer_],
                    [&](auto columns) { sort_by_rows(rows.data(), columns.data()); });
    });
    // Each part closes up its own rows, and then the parts are moved together.
    std::vector<std::int64_t> rows(parts_ + 1, row_count_);
    std::vector<std::int64_t> starts(parts_);
    for (int part = 0; part < parts_; ++part) {
      rows[part] = std::lower_bound(bounds_, bounds_ + row_count_,
                                    share_start(entries_.count, part, parts_)) -
                   bounds_;
      starts[part] = bounds_[rows[part]];
    }
    parallel_for(parts_, parts_, [&](std::int64_t part, int) {
      order_rows(rows[part], rows[part + 1], starts[part]);
    });
    for (int part = 0; part < parts_; ++part) {
      const std::int64_t count =
          rows[part] == rows[part + 1] ? 0 : bounds_[rows[part + 1]] - starts[part];
      if (const auto gap = static_cast<std::int32_t>(starts[part] - level_.positions);
          gap > 0 && count > 0) {
        std::copy_n(columns_ + starts[part], count, columns_ + level_.positions);
        std::copy_n(items_ + starts[part], count, items_ + level_.positions);
      }
      std::for_each(bounds_ + rows[part] + 1, bounds_ + rows[part + 1] + 1, [&](std::int32_t& end) {
        end -= static_cast<std::int32_t>(starts[part] - level_.positions);
      });
      level_.positions += count;
    }
    level_.coordinates.buffer =
        truncate(level_.coordinates.buffer, level_.positions * sizeof(std::int32_t));
    return {level_, truncate(values_, level_.positions * sizeof(Item))};
  }

 private:
  template <class Row, class Column>
  void sort_by_rows(const Row* rows, const Column* columns) {
    const Buffer counters = Buffer::zeroed(parts_ * row_count_, sizeof(std::int32_t));
    const auto for_each_entry = [&](const auto& take) {
      parallel_for(parts_, parts_, [&](std::int64_t part, int) {
        std::int32_t* own = counters.as<std::int32_t>().data() + part * row_count_;
        const std::int64_t end = share_start(entries_.count, part + 1, parts_);
        for (std::int64_t at = share_start(entries_.count, part, parts_); at < end; ++at) {
          take(own, at, end);
        }
      });
    };
    for_each_entry([rows](auto* counts, std::int64_t at, std::int64_t) { ++counts[rows[at]]; });
    std::int32_t total = 0;
    for (std::int64_t row = 0; row < row_count_; ++row) {
      for (int part = 0; part < parts_; ++part) {
        total += std::exchange(counters.as<std::int32_t>()[part * row_count_ + row], total);
      }
      bounds_[row + 1] = total;
    }
    for_each_entry([rows, columns, from = entries_.values.as<Item>().data(), to = columns_,
                    items = items_](auto* next, std::int64_t at, std::int64_t end) {
      constexpr std::int64_t kAhead = 16;  // stores that miss the cache would wait on each other
      const std::int32_t soon = next[rows[std::min(at + kAhead, end - 1)]];
      __builtin_prefetch(to + soon, 1);
      __builtin_prefetch(items + soon, 1);
      const std::int32_t slot = next[rows[at]]++;
      to[slot] = static_cast<std::int32_t>(columns[at]);
      items[slot] = from[at];
    });
  }

  /// Sorts each row, and combines its duplicates.
  void order_rows(std::int64_t row, std::int64_t last, std::int64_t begin) {
    KeySorter<std::int32_t> sorter;
    std::vector<std::int32_t> columns;
    std::vector<Item> items;
    for (std::int64_t next = begin; row < last; ++row) {
      const std::int64_t count = bounds_[row + 1] - begin;
      const std::span<const std::int32_t> own(columns_ + begin, count);
      if (std::ranges::adjacent_find(own, std::greater_equal()) == own.end()) {
        for (std::int64_t at = 0; next < begin && at < count; ++at) {
          columns_[next + at] = own[at];
          items_[next + at] = items_[begin + at];
        }
        next += count;
      } else {
        columns.resize(std::max(columns.size(), own.size()));
        items.resize(columns.size());
        for (std::int64_t rank = 0; const std::int64_t at : sorter.least(own, count)) {
          columns[rank] = own[at];
          items[rank++] = items_[begin + at];
        }
        for (std::int64_t at = 0, end = 1; at < count; at = end++, ++next) {
          while (end < count && columns[end] == columns[at]) {
            ++end;
          }
          columns_[next] = columns[at];
          items_[next] = end == at + 1
                             ? items[at]
                             : combine(std::span(items).subspan(at, end - at), row, columns[at]);
        }
      }
      begin += count;
      bounds_[row + 1] = static_cast<std::int32_t>(next);
    }
  }

  /// The usual sums are done here, and all else by `combine_values`.
  Item combine(std::span<const Item> items, std::int64_t row, std::int64_t column) const {
    if constexpr (sizeof(Item) == 4 || sizeof(Item) == 8) {
      using Real = std::conditional_t<sizeof(Item) == 4, float, double>;
      if (merge_.rule == Duplicates::Sum && is_float(entries_.dtype)) {
        double total = std::bit_cast<Real>(items[0]);
        for (const Item item : items.subspan(1)) {
          total += std::bit_cast<Real>(item);
        }
        if (std::isfinite(static_cast<Real>(total))) {
          return std::bit_cast<Item>(static_cast<Real>(total));
        }
      } else if (merge_.rule == Duplicates::Sum && merge_.overflows && is_integer(entries_.dtype)) {
        return std::accumulate(items.begin(), items.end(), Item{0});
      }
    }
    Item combined{};
    combine_values(merge_, entries_.dtype, items.data(), std::ssize(items), [&] {
      return outer_ == 0 ? Shape{row, column} : Shape{column, row};
    }).store(&combined);
    return combined;
  }

  const Entries& entries_;
  Merge merge_;
  int outer_;
  std::int64_t row_count_;
  int parts_;
  Level level_;
  std::int32_t* bounds_;
  Buffer values_;
  std::int32_t* columns_;
  Item* items_;
};

}  // namespace

Tensor pack_matrix(const Entries& entries, const Format& format, const Scalar& fill, Merge merge) {
  std::pair<Level, Buffer> packed;
  visit_item(size_of(entries.dtype),
             [&]<class Item>(Item) { packed = MatrixPacker<Item>(entries, format, merge).run(); });
  const std::int64_t rows = entries.shape[format.levels[0].mode];
  return {std::make_shared<Pattern>(Pattern{entries.shape, format, {{rows, rows}, packed.first}}),
          packed.second, fill};
}

}  // namespace fibril
