#include "tensor/repack.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interrupt.hpp"
#include "tensor/arrays.hpp"
#include "tensor/copies.hpp"

namespace fibril {
namespace {

/// Rows are sorted in stretches of this many: longer ones pad less, and scatter the reads more.
constexpr std::int64_t kSortedRows = 512;
constexpr std::int64_t kNarrowColumns = 1 << 16;
/// The most slots per entry at which windows still beat slices.
constexpr double kMostSlotsInWindows = 1.3;
constexpr double kMostSlotsInGroups = 1.25;
/// A row up to this long stays in its slice, however short the others are.
constexpr std::int32_t kShortRow = 16;

/// The rows of each stretch, the longest first.
void sort_stretches(std::span<const std::int32_t> lengths, std::span<std::int32_t> order) {
  constexpr std::int32_t kLengths = 1024;  // longer rows count as equal
  for (std::int64_t first = 0; first < std::ssize(lengths); first += kSortedRows) {
    const auto own = lengths.subspan(first, std::min(kSortedRows, std::ssize(lengths) - first));
    const std::int32_t most = std::min(std::ranges::max(own), kLengths - 1);
    std::array<std::int32_t, kLengths> next;
    std::fill_n(next.begin(), most + 1, 0);
    for (const std::int32_t length : own) {
      ++next[most - std::min(length, most)];
    }
    std::exclusive_scan(next.begin(), next.begin() + most + 1, next.begin(), 0);
    for (auto row = static_cast<std::int32_t>(first); const std::int32_t length : own) {
      order[first + next[most - std::min(length, most)]++] = row++;
    }
  }
}

std::vector<std::int32_t> lengths_of(const Level& entries) {
  std::vector<std::int32_t> lengths(entries.bounds.size() - 1);
  visit_indices(entries.bounds, [&](auto bounds) {
    for (std::size_t row = 0; row < lengths.size(); ++row) {
      lengths[row] = static_cast<std::int32_t>(bounds[row + 1] - bounds[row]);
    }
  });
  return lengths;
}

bool is_exact_in_float32(const Tensor& matrix) {
  return matrix.dtype() == DType::Float64 &&
         std::ranges::all_of(matrix.values().as<double>().first(matrix.nnz()), [](double value) {
           // Subnormal floats are slow to widen on some processors.
           const auto narrow = static_cast<float>(value);
           return narrow == value && std::fpclassify(narrow) != FP_SUBNORMAL;
         });
}

/// Copies each `From` of the matrix to a `To` in a slot.
template <class From, class To>
class RowPacker {
 public:
  RowPacker(const Tensor& matrix, const RepackOptions& options, const Scalar& fill)
      : matrix_(matrix),
        entries_(matrix.pattern()->levels[1]),
        columns_(convert_indices(entries_.coordinates, DType::Int32)),
        lanes_(options.lanes),
        fill_(fill),
        lengths_(lengths_of(entries_)),
        rows_(std::ssize(lengths_)),
        starts_(zeroed_indices(ceil_divide(rows_, lanes_) + 1, DType::Int64)) {
    for (std::int64_t row = 0; row < rows_; ++row) {
      if (lengths_[row] > options.longest_row) {
        set_aside(row);
      }
    }
  }

  std::optional<RepackedRows> in_windows() {
    const std::int64_t most_steps =
        static_cast<std::int64_t>(kMostSlotsInWindows * static_cast<double>(short_entries_)) /
        lanes_;
    const std::int64_t words = 1 + lanes_ / std::int64_t{sizeof(std::int32_t)};
    if (entries_.extent < 2 * lanes_ || !has_room(most_steps * lanes_, most_steps * words * 4)) {
      return std::nullopt;
    }
    const IndexArray steps = allocate_indices(most_steps * words, DType::Int32);
    const Buffer values = Buffer::allocate(most_steps * lanes_, sizeof(To));
    std::int64_t step = 0;
    std::int64_t done = 0;
    for (std::int64_t first = 0; first < rows_; first += lanes_) {
      Heads heads{};
      for (std::int64_t lane = 0; lane < std::min<std::int64_t>(lanes_, rows_ - first); ++lane) {
        const std::int64_t begin = entries_.bounds[first + lane];
        heads[lane] = {begin, begin + lengths_[first + lane]};
        done += lengths_[first + lane];
      }
      for (; has_entries(heads); ++step) {
        // The allowance is spent evenly, so that a matrix that does not suit is soon given up.
        if (step >= most_steps || step * lanes_ > 2 * done + kSortedRows * lanes_) {
          return std::nullopt;
        }
        take_window(heads, steps.buffer.as<std::int32_t>().data() + step * words,
                    values.as<To>().data() + step * lanes_);
      }
      starts_.buffer.as<std::int64_t>()[first / lanes_ + 1] = step * lanes_;
    }
    return finish(LevelKind::Windowed, matrix_.pattern()->levels[0], step * lanes_, steps, values);
  }

  std::optional<RepackedRows> in_groups() {
    const std::vector<std::int32_t> twins = count_twins();
    const auto slots_for = [&](std::int64_t height) {
      std::int64_t slots = 0;
      for (std::int64_t row = 0; row < rows_; row += twins[row]) {
        slots += round_up(twins[row], height) * lengths_[row];
      }
      return static_cast<double>(slots);
    };
    constexpr std::array kHeights{4, 3, 2};
    const auto* height = std::ranges::find_if(kHeights, [&](int own) {
      return slots_for(own) <= kMostSlotsInGroups * static_cast<double>(short_entries_);
    });
    if (height == kHeights.end()) {
      return std::nullopt;
    }
    std::vector<std::int32_t> order;
    for (std::int32_t row = 0; row < rows_; row += twins[row]) {
      for (std::int32_t member = 0; member < round_up(twins[row], *height); ++member) {
        order.push_back(row + std::min(member, twins[row] - 1));
      }
    }
    const auto slots = static_cast<std::int64_t>(slots_for(*height));
    if (!has_room(slots, 4 * slots / *height + 12 * std::ssize(order))) {
      return std::nullopt;
    }
    lanes_ = *height;
    return fill_groups(order, slots);
  }

  std::optional<RepackedRows> in_slices() {
    const std::int64_t padded = round_up(rows_, lanes_);
    const Level rows{rows_, padded, allocate_indices(padded, DType::Int32),
                     allocate_indices(padded, DType::Int32)};
    const std::span<std::int32_t> order = rows.coordinates.buffer.as<std::int32_t>();
    sort_stretches(lengths_, order);
    if (set_aside_leaders(order.first(rows_))) {
      sort_stretches(lengths_, order);
    }
    std::ranges::fill(order.subspan(rows_), order[rows_ - 1]);
    std::ranges::transform(order, rows.bounds.buffer.as<std::int32_t>().begin(),
                           [&](std::int32_t row) { return lengths_[row]; });
    std::int64_t slots = 0;
    for (std::int64_t first = 0; first < padded; first += lanes_) {
      starts_.buffer.as<std::int64_t>()[first / lanes_ + 1] = slots += lanes_ * rows.bounds[first];
    }
    return entries_.extent <= kNarrowColumns ? fill_slices<std::uint16_t>(rows, slots)
                                             : fill_slices<std::int32_t>(rows, slots);
  }

 private:
  /// By lane: the positions that are left of its row.
  using Heads = std::array<std::pair<std::int64_t, std::int64_t>, kMostRepackedLanes>;

  void set_aside(std::int64_t row) {
    short_entries_ -= std::exchange(lengths_[row], 0);
    long_rows_.push_back(row);
  }

  /// Those that lead a stretch, while half of their slice would be padding.
  bool set_aside_leaders(std::span<const std::int32_t> order) {
    const std::size_t before = long_rows_.size();
    for (std::int64_t first = 0; first < rows_; first += kSortedRows) {
      const std::int64_t last = std::min(first + kSortedRows, rows_) - 1;
      for (std::int64_t at = first;
           at <= last &&
           lengths_[order[at]] > kShortRow + 2 * lengths_[order[std::min(at + lanes_ / 2, last)]];
           ++at) {
        set_aside(order[at]);
      }
    }
    return long_rows_.size() > before;
  }

  [[nodiscard]] bool has_room(std::int64_t slots, std::int64_t index_bytes) const {
    const auto bytes =
        static_cast<double>(slots * sizeof(To) + index_bytes + starts_.buffer.bytes());
    return 4 * short_entries_ > entries_.positions &&
           bytes <= kMostRepackedGrowth * static_cast<double>(stored_bytes(matrix_));
  }

  static bool has_entries(const Heads& heads) {
    return std::ranges::any_of(heads, [](const auto& head) { return head.first < head.second; });
  }

  void take_window(Heads& heads, std::int32_t* step, To* values) const {
    const std::int32_t* columns = columns_.buffer.as<std::int32_t>().data();
    auto first = static_cast<std::int32_t>(entries_.extent - 2 * lanes_);
    for (const auto& [next, end] : std::span(heads).first(lanes_)) {
      first = next < end ? std::min(first, columns[next]) : first;
    }
    step[0] = first;
    for (int lane = 0; lane < lanes_; ++lane) {
      auto& [next, end] = heads[lane];
      const bool is_taken = next < end && columns[next] - first < 2 * lanes_;
      reinterpret_cast<std::int8_t*>(step + 1)[lane] =
          static_cast<std::int8_t>(is_taken ? columns[next] - first : -1);
      values[lane] = is_taken ? static_cast<To>(matrix_.values().as<From>()[next++]) : To{};
    }
  }

  /// For the first of each run of rows with the same columns: how many they are.
  [[nodiscard]] std::vector<std::int32_t> count_twins() const {
    const auto columns_of = [&](std::int64_t row) {
      return columns_.buffer.as<std::int32_t>().subspan(entries_.bounds[row], lengths_[row]);
    };
    std::vector<std::int32_t> twins(rows_);
    for (std::int64_t row = 0, first = 0; row < rows_; ++row) {
      first = std::ranges::equal(columns_of(row), columns_of(first)) ? first : row;
      ++twins[first];
    }
    return twins;
  }

  RepackedRows fill_groups(std::span<const std::int32_t> order, std::int64_t slots) {
    const Level rows{rows_,
                     std::ssize(order),
                     allocate_indices(std::ssize(order), DType::Int32),
                     {Buffer::copy_of(order.data(), order.size_bytes()), DType::Int32}};
    starts_ = zeroed_indices(rows.positions / lanes_ + 1, DType::Int64);
    const IndexArray columns = allocate_indices(slots / lanes_, DType::Int32);
    const Buffer values = Buffer::allocate(slots, sizeof(To));
    for (std::int64_t place = 0; place < rows.positions; ++place) {
      const std::int64_t start = starts_[place / lanes_];
      const std::int64_t begin = entries_.bounds[order[place]];
      const std::int64_t length = rows.bounds.buffer.as<std::int32_t>()[place] =
          lengths_[order[place]];
      starts_.buffer.as<std::int64_t>()[place / lanes_ + 1] = start + length * lanes_;
      std::copy_n(columns_.buffer.as<std::int32_t>().data() + begin, length,
                  columns.buffer.as<std::int32_t>().data() + start / lanes_);
      for (std::int64_t step = 0; step < length; ++step) {
        values.as<To>()[start + step * lanes_ + place % lanes_] =
            static_cast<To>(matrix_.values().as<From>()[begin + step]);
      }
    }
    return finish(LevelKind::Shared, rows, slots, columns, values);
  }

  /// Padding repeats the column of the slice's first row, which is in the cache.
  template <class Column>
  std::optional<RepackedRows> fill_slices(const Level& rows, std::int64_t slots) {
    if (!has_room(slots, slots * sizeof(Column) + 2 * rows.bounds.buffer.bytes())) {
      return std::nullopt;
    }
    const IndexArray columns{Buffer::allocate(slots, sizeof(Column)), dtype_of<Column>()};
    const Buffer values = Buffer::allocate(slots, sizeof(To));
    for (std::int64_t place = 0; place < rows.positions; ++place) {
      const std::int64_t lane = place % lanes_;
      const std::int64_t steps = rows.bounds[place - lane];
      const std::int64_t length = rows.bounds[place];
      const std::int64_t begin = entries_.bounds[rows.coordinates[place]];
      const std::int32_t* from = columns_.buffer.as<std::int32_t>().data() + begin;
      const From* items = matrix_.values().as<From>().data() + begin;
      Column* column = columns.buffer.as<Column>().data() + starts_[place / lanes_] + lane;
      To* value = values.as<To>().data() + starts_[place / lanes_] + lane;
      for (std::int64_t step = 0; step < steps; ++step, column += lanes_, value += lanes_) {
        *column = step < length ? static_cast<Column>(from[step]) : column[-lane];
        *value = step < length ? static_cast<To>(items[step]) : To{};
      }
    }
    return finish(LevelKind::Sliced, rows, slots, columns, values);
  }

  RepackedRows finish(LevelKind kind, const Level& rows, std::int64_t slots,
                      const IndexArray& columns, const Buffer& values) {
    auto pattern = std::make_shared<Pattern>(Pattern{matrix_.shape(), matrix_.format()});
    pattern->format.levels[0].kind =
        kind == LevelKind::Windowed ? LevelKind::Dense : LevelKind::Permuted;
    pattern->format.levels[1].kind = kind;
    pattern->levels = {rows, {entries_.extent, slots, starts_, columns}};
    return {{pattern, values, fill_}, std::move(long_rows_), lanes_};
  }

  const Tensor& matrix_;
  const Level& entries_;
  IndexArray columns_;
  int lanes_;
  Scalar fill_;
  std::vector<std::int32_t> lengths_;
  std::int64_t rows_;
  IndexArray starts_;
  std::vector<std::int64_t> long_rows_;
  std::int64_t short_entries_ = entries_.positions;
};

template <class From, class To>
std::optional<RepackedRows> pack_rows(const Tensor& matrix, const RepackOptions& options,
                                      const Scalar& fill) {
  RowPacker<From, To> packer(matrix, options, fill);
  std::optional<RepackedRows> packed = options.may_share     ? packer.in_groups()
                                       : options.has_windows ? packer.in_windows()
                                                             : std::nullopt;
  check_interrupt();
  return packed || options.lanes == 1 ? packed : packer.in_slices();
}

}  // namespace

std::optional<RepackedRows> repack_rows(const Tensor& matrix, const RepackOptions& options) {
  const Level& entries = matrix.pattern()->levels[1];
  if (entries.positions == 0 ||
      std::max(entries.bounds.size() + options.lanes, entries.extent) > kMaxInt32) {
    return std::nullopt;
  }
  if (is_exact_in_float32(matrix)) {
    return pack_rows<double, float>(matrix, options, matrix.fill().cast(DType::Float32));
  }
  std::optional<RepackedRows> packed;
  visit_item(size_of(matrix.dtype()), [&]<class Item>(Item) {
    packed = pack_rows<Item, Item>(matrix, options, matrix.fill());
  });
  return packed;
}

}  // namespace fibril
