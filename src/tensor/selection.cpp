#include "fibril/selection.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/fail.hpp"
#include "base/pages.hpp"
#include "levels/level.hpp"
#include "tensor/arrays.hpp"
#include "tensor/entries.hpp"
#include "tensor/rows.hpp"

namespace fibril {
namespace {

constexpr std::int64_t kFirstRoom = 64;

/// Walks a fibertree in storage order, and keeps the entries that lie in the ranges.
class Selector {
 public:
  Selector(const Tensor& tensor, std::span<const ModeRange> ranges, std::span<const int> modes,
           std::int64_t limit)
      : tensor_(tensor),
        pattern_(tensor.pattern()->compressed ? *tensor.pattern()->compressed : *tensor.pattern()),
        ranges_(ranges),
        modes_(modes),
        limit_(limit),
        here_(ranges.size()),
        lists_(modes.size() + 1) {
    const bool is_whole = std::ranges::equal(ranges, tensor.shape(), {}, &ModeRange::count);
    make_room(is_whole ? std::clamp<std::int64_t>(limit, 0, tensor.nnz()) : kFirstRoom);
  }

  Entries run() && {
    if (std::ranges::count(ranges_, 0, &ModeRange::count) == 0) {
      visit(0, 0);
    }
    const auto positions = lists_.back().as<const std::int64_t>().first(count_);
    Entries entries{{},
                    count_,
                    {},
                    tensor_.dtype(),
                    gather_items(tensor_.values(), size_of(tensor_.dtype()), positions)};
    for (std::size_t mode = 0; mode < modes_.size(); ++mode) {
      entries.shape.push_back(modes_[mode] < 0 ? 1 : ranges_[modes_[mode]].count);
      entries.coordinates.push_back({truncate(lists_[mode], positions.size_bytes()), DType::Int64});
    }
    return entries;
  }

 private:
  void make_room(std::int64_t room) {
    for (Buffer& list : lists_) {
      const Buffer old = std::exchange(list, Buffer::allocate(room, sizeof(std::int64_t)));
      std::ranges::copy(old.as<std::int64_t>(), list.as<std::int64_t>().begin());
    }
  }

  void visit(int depth, std::int64_t parent) {
    const LevelFormat& format = pattern_.format.levels[depth];
    const Level& level = pattern_.levels[depth];
    const ModeRange& range = ranges_[format.mode];
    const std::int64_t last = range.start + (range.count - 1) * range.step;
    const std::int64_t base = here_[format.mode];  // within a block, the block's corner
    const std::int64_t low = std::max<std::int64_t>(std::min(range.start, last) - base, 0);
    const std::int64_t high = std::max(range.start, last) - base;
    const levels::Type& type = levels::type_of(format.kind);
    const std::int64_t end = type.seek(level, parent, high / format.scale + 1);
    for (std::int64_t slot = type.seek(level, parent, low / format.scale);
         slot < end && count_ < limit_; ++slot) {
      const auto [key, position] = type.entry(level, parent, slot);
      here_[format.mode] = base + key * format.scale;
      if (range.step != 1 && format.scale == 1 && (base + key - range.start) % range.step != 0) {
        continue;
      }
      if (depth + 1 < pattern_.format.depth()) {
        visit(depth + 1, position);
      } else {
        keep(position);
      }
    }
    here_[format.mode] = base;
  }

  void keep(std::int64_t position) {
    if (count_ == std::ssize(lists_[0].as<std::int64_t>())) {
      make_room(2 * count_);
    }
    for (std::size_t mode = 0; mode < modes_.size(); ++mode) {
      const int source = modes_[mode];
      const std::int64_t distance = source < 0 ? 0 : here_[source] - ranges_[source].start;
      const bool divides = source >= 0 && ranges_[source].step != 1;
      lists_[mode].as<std::int64_t>()[count_] =
          divides ? distance / ranges_[source].step : distance;
    }
    lists_.back().as<std::int64_t>()[count_++] = position;
  }

  const Tensor& tensor_;
  const Pattern& pattern_;
  std::span<const ModeRange> ranges_;
  std::span<const int> modes_;
  std::int64_t limit_;
  Shape here_;
  std::vector<Buffer> lists_;  // the coordinates by mode, and then the positions
  std::int64_t count_ = 0;
};

}  // namespace

Entries select_entries(const Tensor& sparse, std::span<const ModeRange> ranges,
                       std::span<const int> modes, std::int64_t limit) {
  return Selector(sparse, ranges, modes, limit).run();
}

Tensor select(const Tensor& sparse, std::span<const ModeRange> ranges, std::span<const int> modes,
              const Format& format, std::int64_t limit) {
  const auto is_inside = [](const ModeRange& range, std::int64_t extent) {
    const __int128 last = range.start + static_cast<__int128>(range.count - 1) * range.step;
    return range.count == 0 || (range.count > 0 && range.step != 0 && range.start >= 0 &&
                                range.start < extent && last >= 0 && last < extent);
  };
  const auto is_mode = [&](int mode) { return mode >= -1 && mode < sparse.rank(); };
  if (sparse.is_dense() || !std::ranges::equal(ranges, sparse.shape(), is_inside) ||
      !std::ranges::all_of(modes, is_mode)) {
    fail(ErrorKind::Value, "a selection needs a sparse tensor, and a range inside each mode of {}",
         describe_shape(sparse.shape()));
  }
  if (format == sparse.format() && is_dense_over_compressed(format) && limit >= sparse.nnz() &&
      std::ranges::equal(modes, std::array{0, 1})) {
    return slice_matrix(sparse, ranges[format.levels[0].mode], ranges[format.levels[1].mode]);
  }
  return Tensor::from_entries(select_entries(sparse, ranges, modes, limit), format, sparse.fill());
}

Tensor rename_modes(const Tensor& sparse, std::span<const int> modes) {
  if (sparse.is_dense() || sparse.pattern()->compressed || sparse.format().is_blocked() ||
      !std::ranges::is_permutation(modes, std::views::iota(0, sparse.rank()))) {
    fail(ErrorKind::Value,
         "renaming needs each mode once, and a sparse format other than COO or BSR");
  }
  auto pattern = std::make_shared<Pattern>(*sparse.pattern());
  for (std::size_t mode = 0; mode < modes.size(); ++mode) {
    pattern->shape[mode] = sparse.shape()[modes[mode]];
  }
  for (LevelFormat& level : pattern->format.levels) {
    level.mode = static_cast<int>(std::ranges::find(modes, level.mode) - modes.begin());
  }
  return {pattern, sparse.values(), sparse.fill()};
}

}  // namespace fibril
