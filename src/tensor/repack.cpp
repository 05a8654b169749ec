#include "tensor/repack.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interrupt.hpp"
#include "tensor/arrays.hpp"
#include "tensor/convert.hpp"
#include "tensor/copies.hpp"
#include "tensor/mirror.hpp"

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

/// Sorts the rows of each stretch of `order`, the longest first.
void sort_stretches(std::span<const std::int32_t> lengths, std::span<std::int32_t> order) {
  constexpr std::int32_t kLengths = 1024;  // longer rows count as equal
  for (std::int64_t first = 0; first < std::ssize(order); first += kSortedRows) {
    const auto count = std::min(kSortedRows, std::ssize(order) - first);
    std::array<std::int32_t, kSortedRows> rows;
    std::array<std::int32_t, kSortedRows> keys;
    std::int32_t most = 0;
    for (std::int64_t at = 0; at < count; ++at) {
      rows[at] = order[first + at];
      keys[at] = std::min(lengths[rows[at]], kLengths - 1);
      most = std::max(most, keys[at]);
    }
    std::array<std::int32_t, kLengths> next;
    std::fill_n(next.begin(), most + 1, 0);
    for (const std::int32_t key : std::span(keys).first(count)) {
      ++next[most - key];
    }
    std::exclusive_scan(next.begin(), next.begin() + most + 1, next.begin(), 0);
    for (std::int64_t at = 0; at < count; ++at) {
      order[first + next[most - keys[at]]++] = rows[at];
    }
  }
}

bool is_exact_in_float32(const Tensor& matrix) {
  return matrix.dtype() == DType::Float64 &&
         std::ranges::all_of(matrix.values().as<double>().first(matrix.nnz()), [](double value) {
           // Subnormal floats are slow to widen on some processors.
           const auto narrow = static_cast<float>(value);
           return narrow == value && std::fpclassify(narrow) != FP_SUBNORMAL;
         });
}

/// Copies each item of a matrix with int32 indices to a slot.
template <class Item>
class RowPacker {
 public:
  RowPacker(const Tensor& matrix, const RepackOptions& options, double most_bytes)
      : matrix_(matrix),
        options_(options),
        most_bytes_(most_bytes),
        entries_(matrix.pattern()->levels[1]),
        bounds_(entries_.bounds.buffer.as<std::int32_t>()),
        columns_(entries_.coordinates.buffer.as<std::int32_t>().data()),
        items_(matrix.values().as<Item>().data()),
        lanes_(options.lanes),
        rows_(std::ssize(bounds_) - 1),
        lengths_(rows_),
        order_(order_for_locality(entries_, options.reads)),
        is_reordered_(!order_.empty()),
        starts_(zeroed_indices(ceil_divide(rows_, lanes_) + 1, DType::Int64)) {
    for (std::int64_t row = 0; row < rows_; ++row) {
      lengths_[row] = bounds_[row + 1] - bounds_[row];
      if (lengths_[row] > options.longest_row) {
        set_aside(row);
      }
    }
    if (!is_reordered_) {
      order_.resize(rows_);
      std::iota(order_.begin(), order_.end(), 0);
    } else if (options.may_renumber) {
      renumber_columns();
    }
  }

  std::optional<RepackedRows> run() {
    std::optional<RepackedRows> packed;
    if (options_.longest_mirrored_row > 0 && stored_bytes(matrix_) >= options_.bytes_to_mirror &&
        !is_reordered_ && count_twins().empty()) {
      packed = mirror_rows(matrix_, options_.longest_mirrored_row);
    }
    if (!packed && options_.has_windows && !is_reordered_) {
      packed = in_windows();
    }
    packed = packed ? std::move(packed) : in_groups();
    check_interrupt();
    return packed || (lanes_ == 1 && !is_reordered_) ? packed : in_slices();
  }

 private:
  std::optional<RepackedRows> in_windows() {
    const std::int64_t most_steps =
        static_cast<std::int64_t>(kMostSlotsInWindows * static_cast<double>(short_entries_)) /
        lanes_;
    const std::int64_t words = 1 + lanes_ / std::int64_t{sizeof(std::int32_t)};
    if (entries_.extent < 2 * lanes_ || !has_room(most_steps * lanes_, most_steps * words * 4)) {
      return std::nullopt;
    }
    const IndexArray steps = allocate_indices(most_steps * words, DType::Int32);
    const Buffer values = Buffer::allocate(most_steps * lanes_, sizeof(Item));
    std::int64_t step = 0;
    std::int64_t done = 0;
    for (std::int64_t first = 0; first < rows_; first += lanes_) {
      Heads heads{};
      for (std::int64_t lane = 0; lane < std::min<std::int64_t>(lanes_, rows_ - first); ++lane) {
        const std::int64_t begin = bounds_[first + lane];
        heads[lane] = {begin, begin + lengths_[first + lane]};
        done += lengths_[first + lane];
      }
      for (; has_entries(heads); ++step) {
        // The allowance is spent evenly, so that a matrix that does not suit is soon given up.
        if (step >= most_steps || step * lanes_ > 2 * done + kSortedRows * lanes_) {
          return std::nullopt;
        }
        take_window(heads, steps.buffer.as<std::int32_t>().data() + step * words,
                    values.as<Item>().data() + step * lanes_);
      }
      starts_.buffer.as<std::int64_t>()[first / lanes_ + 1] = step * lanes_;
    }
    return finish(LevelKind::Windowed, matrix_.pattern()->levels[0], step * lanes_, steps, values);
  }

  std::optional<RepackedRows> in_groups() {
    const std::vector<std::int32_t> twins = count_twins();
    if (twins.empty()) {
      return std::nullopt;
    }
    const auto slots_for = [&](std::int64_t height) {
      std::int64_t slots = 0;
      for (std::int64_t at = 0; at < rows_; at += twins[at]) {
        slots += round_up(twins[at], height) * lengths_[order_[at]];
      }
      return slots;
    };
    constexpr std::array kHeights{6, 4, 3, 2};
    const auto* height = std::ranges::find_if(kHeights, [&](int own) {
      return own <= options_.most_shared &&
             static_cast<double>(slots_for(own)) <=
                 kMostSlotsInGroups * static_cast<double>(short_entries_);
    });
    if (height == kHeights.end()) {
      return std::nullopt;
    }
    std::vector<std::int32_t> members;
    for (std::int32_t at = 0; at < rows_; at += twins[at]) {
      for (std::int32_t member = 0; member < round_up(twins[at], *height); ++member) {
        members.push_back(order_[at + std::min(member, twins[at] - 1)]);
      }
    }
    const std::int64_t slots = slots_for(*height);
    if (!has_room(slots, 4 * slots / *height + 12 * std::ssize(members))) {
      return std::nullopt;
    }
    lanes_ = *height;
    return entries_.extent <= kNarrowColumns ? fill_groups<std::uint16_t>(members, slots)
                                             : fill_groups<std::int32_t>(members, slots);
  }

  std::optional<RepackedRows> in_slices() {
    if (lanes_ > 1) {
      sort_stretches(lengths_, order_);
      if (set_aside_leaders()) {
        sort_stretches(lengths_, order_);
      }
    }
    order_.resize(round_up(rows_, lanes_), order_.back());
    const Level rows = level_of(order_);
    std::int64_t slots = 0;
    for (std::int64_t first = 0; first < rows.positions; first += lanes_) {
      starts_.buffer.as<std::int64_t>()[first / lanes_ + 1] = slots += lanes_ * rows.bounds[first];
    }
    return entries_.extent <= kNarrowColumns ? fill_slices<std::uint16_t>(rows, slots)
                                             : fill_slices<std::int32_t>(rows, slots);
  }

  void renumber_columns() {
    old_columns_ = {Buffer::copy_of(order_.data(), std::span(order_).size_bytes())};
    std::vector<std::int32_t> numbers(rows_);
    for (std::int32_t number = 0; const std::int32_t row : order_) {
      numbers[row] = number++;
    }
    renumbered_ = Buffer::allocate(entries_.positions, sizeof(std::int32_t));
    std::transform(columns_, columns_ + entries_.positions, renumbered_.as<std::int32_t>().data(),
                   [&](std::int32_t column) { return numbers[column]; });
    columns_ = renumbered_.as<std::int32_t>().data();
  }

  /// The permuted level that has these rows.
  [[nodiscard]] Level level_of(std::span<const std::int32_t> rows) const {
    const IndexArray lengths = allocate_indices(std::ssize(rows), DType::Int32);
    std::ranges::transform(rows, lengths.buffer.as<std::int32_t>().begin(),
                           [&](std::int32_t row) { return lengths_[row]; });
    return {rows_, std::ssize(rows), lengths, {Buffer::copy_of(rows.data(), rows.size_bytes())}};
  }

  /// The rows of a new order lie all over memory.
  void fetch_ahead(std::span<const std::int32_t> rows, std::size_t place) const {
    constexpr std::size_t kRowsAhead = 8;
    if (is_reordered_ && place + 2 * kRowsAhead < rows.size()) {
      __builtin_prefetch(&bounds_[rows[place + 2 * kRowsAhead]]);
      __builtin_prefetch(columns_ + bounds_[rows[place + kRowsAhead]]);
      __builtin_prefetch(items_ + bounds_[rows[place + kRowsAhead]]);
    }
  }

  /// By lane: the positions that are left of its row.
  using Heads = std::array<std::pair<std::int64_t, std::int64_t>, kMostRepackedLanes>;

  void set_aside(std::int64_t row) {
    short_entries_ -= std::exchange(lengths_[row], 0);
    long_rows_.push_back(row);
  }

  /// Those that lead a stretch, while half of their slice would be padding.
  bool set_aside_leaders() {
    const std::size_t before = long_rows_.size();
    for (std::int64_t first = 0; first < rows_; first += kSortedRows) {
      const std::int64_t last = std::min(first + kSortedRows, rows_) - 1;
      for (std::int64_t at = first;
           at <= last &&
           lengths_[order_[at]] > kShortRow + 2 * lengths_[order_[std::min(at + lanes_ / 2, last)]];
           ++at) {
        set_aside(order_[at]);
      }
    }
    return long_rows_.size() > before;
  }

  [[nodiscard]] bool has_room(std::int64_t slots, std::int64_t index_bytes) const {
    const auto bytes = static_cast<double>(slots * sizeof(Item) + index_bytes +
                                           starts_.buffer.bytes() + old_columns_.buffer.bytes());
    return 4 * short_entries_ > entries_.positions && bytes <= most_bytes_;
  }

  static bool has_entries(const Heads& heads) {
    return std::ranges::any_of(heads, [](const auto& head) { return head.first < head.second; });
  }

  void take_window(Heads& heads, std::int32_t* step, Item* values) const {
    auto first = static_cast<std::int32_t>(entries_.extent - 2 * lanes_);
    for (const auto& [next, end] : std::span(heads).first(lanes_)) {
      first = next < end ? std::min(first, columns_[next]) : first;
    }
    step[0] = first;
    for (int lane = 0; lane < lanes_; ++lane) {
      auto& [next, end] = heads[lane];
      const bool is_taken = next < end && columns_[next] - first < 2 * lanes_;
      reinterpret_cast<std::int8_t*>(step + 1)[lane] =
          static_cast<std::int8_t>(is_taken ? columns_[next] - first : -1);
      values[lane] = is_taken ? items_[next++] : Item{};
    }
  }

  /// By place in the order, for the first of each run of rows with the same columns: how many they
  /// are. Empty if too few have twins.
  [[nodiscard]] std::vector<std::int32_t> count_twins() const {
    const auto columns_at = [&](std::int64_t place) {
      return std::span(columns_ + bounds_[order_[place]], lengths_[order_[place]]);
    };
    std::vector<std::int32_t> twins(options_.most_shared > 1 ? rows_ : 0);
    std::int64_t lone_entries = 0;
    for (std::int64_t place = 0, first = 0; place < std::ssize(twins); ++place) {
      if (!std::ranges::equal(columns_at(place), columns_at(first))) {
        lone_entries += twins[first] == 1 ? std::ssize(columns_at(first)) : 0;
        first = place;
      }
      if (static_cast<double>(lone_entries) >
          (kMostSlotsInGroups - 1) * static_cast<double>(short_entries_)) {
        return {};
      }
      ++twins[first];
    }
    return twins;
  }

  template <class Column>
  RepackedRows fill_groups(std::span<const std::int32_t> members, std::int64_t slots) {
    const Level rows = level_of(members);
    starts_ = zeroed_indices(rows.positions / lanes_ + 1, DType::Int64);
    const IndexArray columns{Buffer::allocate(slots / lanes_, sizeof(Column)), dtype_of<Column>()};
    const Buffer values = Buffer::allocate(slots + lanes_, sizeof(Item));
    std::ranges::fill(values.as<Item>().last(lanes_), Item{});
    for (std::int64_t place = 0; place < rows.positions; ++place) {
      fetch_ahead(members, place);
      const std::int64_t start = starts_[place / lanes_];
      const std::int64_t begin = bounds_[members[place]];
      const std::int64_t length = lengths_[members[place]];
      if (place % lanes_ == 0) {
        starts_.buffer.as<std::int64_t>()[place / lanes_ + 1] = start + length * lanes_;
        std::copy_n(columns_ + begin, length, columns.buffer.as<Column>().data() + start / lanes_);
      }
      Item* value = values.as<Item>().data() + start + place % lanes_;
      for (std::int64_t step = 0; step < length; ++step) {
        value[step * lanes_] = items_[begin + step];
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
    const Buffer values = Buffer::allocate(slots, sizeof(Item));
    const std::span<const std::int32_t> lengths = rows.bounds.buffer.as<std::int32_t>();
    const std::int64_t lanes = lanes_;
    for (std::int64_t first = 0, start = 0; first < rows.positions; first += lanes) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        fetch_ahead(order_, first + lane);
        const std::int64_t begin = bounds_[order_[first + lane]];
        Column* column = columns.buffer.as<Column>().data() + start + lane;
        Item* value = values.as<Item>().data() + start + lane;
        std::int64_t step = 0;
        for (const std::int64_t length = lengths[first + lane]; step < length; ++step) {
          column[step * lanes] = static_cast<Column>(columns_[begin + step]);
          value[step * lanes] = items_[begin + step];
        }
        for (; step < lengths[first]; ++step) {
          column[step * lanes] = column[step * lanes - lane];
          value[step * lanes] = Item{};
        }
      }
      start += lanes * lengths[first];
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
    return {{pattern, values, matrix_.fill()},
            std::move(long_rows_),
            lanes_,
            is_reordered_,
            old_columns_};
  }

  const Tensor& matrix_;
  const RepackOptions& options_;
  double most_bytes_;
  const Level& entries_;
  std::span<const std::int32_t> bounds_;
  const std::int32_t* columns_;
  const Item* items_;
  int lanes_;
  std::int64_t rows_;
  std::vector<std::int32_t> lengths_;
  std::vector<std::int32_t> order_;
  bool is_reordered_;
  IndexArray old_columns_;
  Buffer renumbered_;
  IndexArray starts_;
  std::vector<std::int64_t> long_rows_;
  std::int64_t short_entries_ = entries_.positions;
};

}  // namespace

std::optional<RepackedRows> repack_rows(const Tensor& matrix, const RepackOptions& options) {
  const Level& entries = matrix.pattern()->levels[1];
  if (entries.positions == 0 || std::max({entries.bounds.size() + options.lanes, entries.extent,
                                          entries.positions}) > kMaxInt32) {
    return std::nullopt;
  }
  const std::vector<DType> narrow(2, DType::Int32);
  const Tensor source = with_index_dtypes(
      is_exact_in_float32(matrix) ? matrix.as_type(DType::Float32) : matrix, narrow, narrow);
  std::optional<RepackedRows> packed;
  const double most_bytes = kMostRepackedGrowth * static_cast<double>(stored_bytes(matrix));
  visit_item(size_of(source.dtype()), [&]<class Item>(Item) {
    packed = RowPacker<Item>(source, options, most_bytes).run();
  });
  return packed;
}

}  // namespace fibril
