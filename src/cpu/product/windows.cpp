#include "cpu/product/windows.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "base/arithmetic.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;
using ElementSet = std::vector<std::uint64_t>;

/// Rows are reordered within groups of this many, so that a row panel reads what its neighbours
/// read.
constexpr int64_t kReorderedRows = 1024;
/// What a row panel pays for each element whatever its height, and for its epilogue. The unit is
/// the cost of one element for one row.
constexpr double kElementOverhead = 0.25;
constexpr double kEpilogue = 0.1;

/// Rows whose windows hang over the edges alike.
struct WindowKind {
  ElementSet elements;
  /// 0 for rows that have every element, and else one number for each side of each edge.
  int side = 0;
};

class Lister {
 public:
  Lister(const Edges& edges, int height, bool skips)
      : edges_(edges),
        height_(height),
        skips_(skips),
        rows_(volume_of(edges.rows)),
        elements_(volume_of(edges.elements)),
        shifts_(table_of(edges.elements)) {
    for (auto first = shifts_.begin(); first != shifts_.end(); first += elements_) {
      reaches_.push_back(std::ranges::minmax(std::span(first, elements_)));
    }
  }

  Windows run() {
    classify();
    order_.resize(rows_);
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t first = 0; kinds_.size() > 1 && first < rows_; first += kReorderedRows) {
      std::ranges::stable_sort(
          std::span(order_).subspan(first, std::min(kReorderedRows, rows_ - first)), {},
          [&](int64_t row) { return kinds_[kind_of_[row]].side; });
    }
    const std::vector<std::uint8_t> counts = cut();
    for (int64_t first = 0; first < rows_; first += counts[first]) {
      add_row_panel(std::span(order_).subspan(first, counts[first]));
    }
    return std::move(windows_);
  }

 private:
  /// A row adds `value` to the subscript of one edge. All values that leave the same elements
  /// inside the image get one representative.
  [[nodiscard]] int64_t representative(std::size_t edge, int64_t value) const {
    const auto [low, high] = reaches_[edge];
    const int64_t size = edges_.sizes[edge];
    if (value + high < 0 || value + low >= size) {
      return -high - 1;
    }
    return value + low >= 0 && value + high < size ? -low : value;
  }

  /// Which border of the image a window hangs over. Each corner counts as part of the next side
  /// around, so that all four sides are equally long.
  [[nodiscard]] int side_of(std::span<const int64_t> values) const {
    int side = 0;
    for (int edge = 0; edge < std::ssize(values); ++edge) {
      const bool is_low = values[edge] + reaches_[edge].min < 0;
      if (is_low || values[edge] + reaches_[edge].max >= edges_.sizes[edge]) {
        const int own = 2 * edge + (is_low ? 1 : 2);
        side = side > 0 && side % 2 == own % 2 ? side : own;
      }
    }
    return side;
  }

  [[nodiscard]] WindowKind make_kind(std::span<const int64_t> values) const {
    WindowKind kind{ElementSet(ceil_divide(elements_, 64)), side_of(values)};
    for (int64_t element = 0; element < elements_; ++element) {
      bool is_inside = true;
      for (int64_t edge = 0; edge < std::ssize(values); ++edge) {
        const int64_t coordinate = values[edge] + shifts_[edge * elements_ + element];
        is_inside = is_inside && coordinate >= 0 && coordinate < edges_.sizes[edge];
      }
      kind.elements[element / 64] |= (is_inside ? std::uint64_t{1} : 0) << (element % 64);
    }
    return kind;
  }

  void classify() {
    const std::vector<int64_t> table = table_of(edges_.rows);
    std::map<std::vector<int64_t>, int> known;
    std::vector<int64_t> values(edges_.sizes.size());
    kind_of_.reserve(rows_);
    for (int64_t row = 0; row < rows_; ++row) {
      for (std::size_t edge = 0; edge < values.size(); ++edge) {
        values[edge] = representative(edge, edges_.origins[edge] + table[edge * rows_ + row]);
      }
      const auto [place, is_new] = known.try_emplace(values, std::ssize(kinds_));
      if (is_new) {
        kinds_.push_back(make_kind(values));
      }
      kind_of_.push_back(place->second);
    }
  }

  /// Cuts the ordered rows into panels at the least cost, by dynamic programming. Returns, for each
  /// row, the height of the panel that would start there.
  [[nodiscard]] std::vector<std::uint8_t> cut() const {
    std::vector<std::uint8_t> counts(rows_);
    std::vector<double> costs(rows_ + 1);
    ElementSet all(kinds_[0].elements.size());
    for (int64_t first = rows_; first-- > 0;) {
      std::ranges::fill(all, 0);
      for (int count = 1; count <= std::min<int64_t>(height_, rows_ - first); ++count) {
        const ElementSet& own = kinds_[kind_of_[order_[first + count - 1]]].elements;
        int elements = 0;
        for (std::size_t at = 0; at < all.size(); ++at) {
          elements += std::popcount(all[at] |= own[at]);
        }
        const double cost = (std::max(count, height_ - 1) + kElementOverhead) *
                                (static_cast<double>(skips_ ? elements : elements_) + kEpilogue) +
                            costs[first + count];
        if (count == 1 || cost <= costs[first]) {
          costs[first] = cost;
          counts[first] = static_cast<std::uint8_t>(count);
        }
      }
    }
    return counts;
  }

  void add_row_panel(std::span<const int64_t> rows) {
    const int64_t first_row = std::ssize(windows_.rows);
    std::vector<int> kinds(std::max<int64_t>(std::ssize(rows), height_ - 1));
    for (std::size_t row = 0; row < kinds.size(); ++row) {
      kinds[row] = kind_of_[windows_.rows.emplace_back(rows[std::min(row, rows.size() - 1)])];
    }
    const auto [batch, is_new] = batches_.try_emplace(kinds);
    if (is_new) {
      batch->second = add_batch(kinds);
    }
    windows_.row_panels.emplace_back(batch->second).row = first_row;
  }

  Window add_batch(std::span<const int> kinds) {
    const int64_t begin = std::ssize(windows_.elements);
    for (int64_t element = 0; element < elements_; ++element) {
      std::uint64_t mask = 0;
      for (std::size_t row = 0; row < kinds.size(); ++row) {
        mask |= (kinds_[kinds[row]].elements[element / 64] >> (element % 64) & 1) << row;
      }
      if (mask != 0 || !skips_) {
        windows_.elements.push_back(element);
        windows_.masks.push_back(static_cast<int64_t>(mask));
        windows_.needs_masks = windows_.needs_masks || std::popcount(mask) < std::ssize(kinds);
      }
    }
    return {begin, std::ssize(windows_.elements), 0, std::ssize(kinds)};
  }

  const Edges& edges_;
  int height_;
  bool skips_;
  int64_t rows_;
  int64_t elements_;
  std::vector<int64_t> shifts_;  // each element's part of each subscript
  std::vector<std::ranges::minmax_result<int64_t>> reaches_;
  std::vector<WindowKind> kinds_;
  std::vector<int> kind_of_;
  std::vector<int64_t> order_;
  std::map<std::vector<int>, Window> batches_;  // by the kinds of a row panel's rows
  Windows windows_;
};

}  // namespace

Windows list_windows(const Edges& edges, int height, bool skips) {
  if (!edges.sizes.empty()) {
    return Lister(edges, height, skips).run();
  }
  // Without edges all rows are alike, and a new count of them should cost little.
  const int64_t elements = volume_of(edges.elements);
  const brgemm::RowPanels panels(volume_of(edges.rows), height);
  Windows windows{.rows = std::vector<int64_t>(volume_of(edges.rows)),
                  .elements = std::vector<int64_t>(elements),
                  .masks = std::vector<int64_t>(elements, -1)};
  std::iota(windows.rows.begin(), windows.rows.end(), 0);
  std::iota(windows.elements.begin(), windows.elements.end(), 0);
  for (int64_t panel = 0; panel < panels.count; ++panel) {
    windows.row_panels.push_back({0, elements, panels.first_row(panel),
                                  panels.first_row(panel + 1) - panels.first_row(panel)});
  }
  return windows;
}

}  // namespace fibril::cpu
