#include "tensor/mirror.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/interrupt.hpp"
#include "tensor/arrays.hpp"

namespace fibril {
namespace {

/// The share of the entries above which the slower loops cost more than the memory saves.
constexpr double kMostStoredShare = 0.68;

/// `Item` is a type without padding of the values' size, so equal ones have the same bits.
template <class Item>
class Mirrorer {
 public:
  Mirrorer(const Tensor& matrix, std::int64_t longest_row)
      : matrix_(matrix),
        bounds_(matrix.pattern()->levels[1].bounds.buffer.as<std::int32_t>()),
        columns_(matrix.pattern()->levels[1].coordinates.buffer.as<std::int32_t>()),
        items_(matrix.values().as<Item>()),
        rows_(std::ssize(bounds_) - 1),
        panel_rows_(std::bit_floor(static_cast<std::uint32_t>(rows_ / kFewestPanels))),
        longest_row_(longest_row),
        most_kept_(static_cast<std::int64_t>(kMostStoredShare * static_cast<double>(matrix.nnz()))),
        kept_columns_(allocate_indices(most_kept_ + longest_row + rows_, DType::Int32)),
        kept_items_(Buffer::allocate(most_kept_ + longest_row, sizeof(Item))) {}

  std::optional<RepackedRows> run() {
    const IndexArray starts = zeroed_indices(ceil_divide(rows_, panel_rows_) + 1, DType::Int64);
    for (std::int64_t first = 0; first < rows_; first += panel_rows_) {
      check_interrupt();
      if (!take_panel(first, std::min(first + panel_rows_, rows_))) {
        return std::nullopt;
      }
      starts.buffer.as<std::int64_t>()[first / panel_rows_ + 1] = kept_;
    }
    auto pattern = std::make_shared<Pattern>(*matrix_.pattern());
    pattern->format.levels[1].kind = LevelKind::Mirrored;
    pattern->levels[1] = {rows_, kept_, starts, kept_columns_};
    return {{{pattern, kept_items_, matrix_.fill()},
             std::move(long_rows_),
             static_cast<int>(panel_rows_)}};
  }

 private:
  [[nodiscard]] bool is_long(std::int64_t row) const {
    return bounds_[row + 1] - bounds_[row] > longest_row_;
  }

  bool take_panel(std::int64_t first, std::int64_t end) {
    first_row_ = first;
    unseen_.assign(&bounds_[first], &bounds_[end]);
    is_image_.assign(bounds_[end] - bounds_[first], 0);
    for (std::int64_t row = first; row < end && kept_ <= most_kept_; ++row) {
      take_row(row, end);
    }
    // The allowance is spent evenly, so that a matrix that does not suit is soon given up.
    return kept_ <= most_kept_ &&
           static_cast<double>(kept_) <=
               (kMostStoredShare + 0.1) * static_cast<double>(bounds_[end]) &&
           4 * std::ssize(long_rows_) < end;
  }

  void take_row(std::int64_t row, std::int64_t panel_end) {
    std::int32_t* columns = kept_columns_.buffer.as<std::int32_t>().data() + row;
    const std::int64_t begin = kept_;
    const auto keep = [&](std::int32_t at) {
      columns[kept_ + 1] = columns_[at];
      kept_items_.as<Item>()[kept_++] = items_[at];
    };
    pairs_.clear();
    if (is_long(row)) {
      long_rows_.push_back(row);
    }
    for (std::int32_t at = bounds_[row]; at < bounds_[row + 1] && !is_long(row); ++at) {
      if (columns_[at] > row && columns_[at] < panel_end && claim_image(row, at)) {
        pairs_.push_back(at);
      } else if (is_image_[at - bounds_[first_row_]] == 0) {
        keep(at);
      }
    }
    const std::array counts{static_cast<std::uint16_t>(kept_ - begin),
                            static_cast<std::uint16_t>(pairs_.size())};
    std::memcpy(columns + begin, counts.data(), sizeof(counts));
    std::ranges::for_each(pairs_, keep);
  }

  /// A row keeps its last entry, and so loops can tell that it has any.
  bool claim_image(std::int64_t row, std::int32_t at) {
    const std::int32_t other = columns_[at];
    const std::int32_t last = bounds_[other + 1] - 1;
    std::int32_t& image = unseen_[other - first_row_];
    while (image < last && columns_[image] < row) {
      ++image;
    }
    if (image >= last || columns_[image] != row || items_[image] != items_[at] || is_long(other)) {
      return false;
    }
    is_image_[image++ - bounds_[first_row_]] = 1;
    return true;
  }

  const Tensor& matrix_;
  std::span<const std::int32_t> bounds_;
  std::span<const std::int32_t> columns_;
  std::span<const Item> items_;
  std::int64_t rows_;
  std::int64_t panel_rows_;
  std::int64_t longest_row_;
  std::int64_t most_kept_;
  IndexArray kept_columns_;
  Buffer kept_items_;
  std::int64_t kept_ = 0;
  std::vector<std::int64_t> long_rows_;
  // Of the current panel:
  std::int64_t first_row_ = 0;
  std::vector<std::int32_t> unseen_;    // by row: its first entry that may yet be an image
  std::vector<std::uint8_t> is_image_;  // by entry
  std::vector<std::int32_t> pairs_;     // the current row's entries that have images
};

}  // namespace

std::optional<RepackedRows> mirror_rows(const Tensor& matrix, std::int64_t longest_row) {
  std::optional<RepackedRows> mirrored;
  if (matrix.shape()[0] == matrix.shape()[1] && matrix.shape()[0] >= kFewestPanels) {
    visit_item(size_of(matrix.dtype()),
               [&]<class Item>(Item) { mirrored = Mirrorer<Item>(matrix, longest_row).run(); });
  }
  return mirrored;
}

}  // namespace fibril
