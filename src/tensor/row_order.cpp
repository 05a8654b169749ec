#include "tensor/row_order.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/interrupt.hpp"

namespace fibril {
namespace {

/// What a row costs, in misses, once its result lies apart from the last one's. A number has its
/// cache line fetched, and a long row of them does not.
constexpr double kMissesOfScatteredNumber = 4;
constexpr double kMissesOfScatteredRow = 2;
constexpr double kLeastSaving = 0.2;

/// The rows of a matrix, as the nodes of a graph.
struct RowGraph {
  std::span<const std::int32_t> bounds;
  std::span<const std::int32_t> columns;

  [[nodiscard]] std::int32_t rows() const { return static_cast<std::int32_t>(bounds.size() - 1); }
  [[nodiscard]] std::span<const std::int32_t> neighbours(std::int32_t row) const {
    return columns.subspan(bounds[row], bounds[row + 1] - bounds[row]);
  }
};

/// A model of a cache with one way. A line of it holds what one column reads, or several narrow
/// ones do.
class MissCounter {
 public:
  explicit MissCounter(const ColumnReads& reads)
      : shift_(std::bit_width(Buffer::kAlignment / (reads.bytes_by_column + 1))),
        lines_(std::bit_floor(static_cast<std::size_t>(
                   reads.cache_bytes / (reads.bytes_by_column << shift_) + 1)),
               -1) {}

  [[nodiscard]] std::int64_t capacity() const { return std::ssize(lines_); }
  [[nodiscard]] std::int64_t misses() const { return misses_; }

  void read(std::span<const std::int32_t> columns) {
    std::int64_t missed = 0;
    for (const std::int32_t column : columns) {
      const std::int32_t line = column >> shift_;
      missed += std::exchange(lines_[line & (lines_.size() - 1)], line) != line ? 1 : 0;
    }
    misses_ += missed;
  }

 private:
  int shift_;
  std::vector<std::int32_t> lines_;
  std::int64_t misses_ = 0;
};

/// Grows one cluster after another, breadth first, each from the rim of an earlier one.
class ClusterGrower {
 public:
  ClusterGrower(const RowGraph& graph, std::int64_t cluster_rows)
      : graph_(graph), cluster_rows_(cluster_rows), is_placed_(graph.rows()) {
    order_.reserve(graph.rows());
  }

  /// The rows of the next cluster, which are none at the end.
  std::span<const std::int32_t> grow() {
    const std::int64_t begin = std::ssize(order_);
    const std::int64_t end = std::min<std::int64_t>(begin + cluster_rows_, graph_.rows());
    std::int64_t next = begin;
    while (std::ssize(order_) < end) {
      if (next == std::ssize(order_)) {
        place(find_seed());
      }
      fetch_ahead(next);
      std::ranges::for_each(near(order_[next++]), [&](auto row) { place(row); });
    }
    rim_.insert(rim_.end(), order_.begin() + next, order_.end());
    return std::span(order_).subspan(begin);
  }

  std::vector<std::int32_t> finish() { return std::move(order_); }

 private:
  /// A hub's neighbours are not near each other.
  [[nodiscard]] std::span<const std::int32_t> near(std::int32_t row) const {
    constexpr std::size_t kHubNeighbours = 256;
    const std::span<const std::int32_t> all = graph_.neighbours(row);
    return all.size() < kHubNeighbours ? all : all.first(0);
  }

  void place(std::int32_t row) {
    if (!is_placed_[row]) {
      is_placed_[row] = true;
      order_.push_back(row);
      __builtin_prefetch(&graph_.bounds[row]);
    }
  }

  void fetch_ahead(std::int64_t next) const {
    constexpr std::int64_t kRowsAhead = 8;
    if (next + kRowsAhead < std::ssize(order_)) {
      __builtin_prefetch(graph_.neighbours(order_[next + kRowsAhead]).data());
    }
  }

  std::int32_t find_seed() {
    for (; !rim_.empty(); rim_.pop_back()) {
      for (const std::int32_t row : near(rim_.back())) {
        if (!is_placed_[row]) {
          return row;
        }
      }
    }
    while (is_placed_[first_free_]) {
      ++first_free_;
    }
    return first_free_;
  }

  const RowGraph& graph_;
  std::int64_t cluster_rows_;
  std::vector<bool> is_placed_;
  std::vector<std::int32_t> order_;
  std::vector<std::int32_t> rim_;  // placed rows whose neighbours may not be
  std::int32_t first_free_ = 0;
};

}  // namespace

std::vector<std::int32_t> order_for_locality(const Level& entries, const ColumnReads& reads) {
  const RowGraph graph{entries.bounds.buffer.as<std::int32_t>(),
                       entries.coordinates.buffer.as<std::int32_t>().first(entries.positions)};
  if (graph.rows() != entries.extent || reads.bytes_by_column == 0 ||
      static_cast<double>(reads.bytes_by_column) * graph.rows() <
          2 * static_cast<double>(reads.cache_bytes)) {
    return {};
  }
  MissCounter given(reads);
  given.read(graph.columns);
  const double scatter = std::cmp_less(reads.bytes_by_column, Buffer::kAlignment)
                             ? kMissesOfScatteredNumber
                             : kMissesOfScatteredRow;
  const double most_misses =
      (1 - kLeastSaving) * static_cast<double>(given.misses()) - scatter * graph.rows();
  if (most_misses < graph.rows()) {  // each column is missed at least once
    return {};
  }
  MissCounter clustered(reads);
  ClusterGrower grower(graph, clustered.capacity());
  std::int64_t done = 0;
  for (auto rows = grower.grow(); !rows.empty(); rows = grower.grow()) {
    check_interrupt();
    for (const std::int32_t row : rows) {
      clustered.read(graph.neighbours(row));
      done += std::ssize(graph.neighbours(row));
    }
    // A graph without locality is given up early.
    const double share = static_cast<double>(done) / static_cast<double>(entries.positions);
    if (static_cast<double>(clustered.misses()) > most_misses * std::min(share + 0.05, 1.0)) {
      return {};
    }
  }
  return grower.finish();
}

}  // namespace fibril
