#include "tensor/dense.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"

namespace fibril {
namespace {

struct Axis {
  std::int64_t extent;
  std::int64_t source_stride;
  std::int64_t target_stride;
};

/// A box of this many items fits in the first-level cache, whichever way it is walked.
constexpr std::int64_t kBoxItems = 1024;
/// An innermost loop under this length is mostly its start and its end.
constexpr std::int64_t kShortLoop = 8;

/// The lanes of one half of `a` and of `b`, in turns.
template <std::size_t kFirst, class Row, std::size_t... kLanes>
Row interleave(Row a, Row b, std::index_sequence<kLanes...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kFirst + kLanes / 2 + kLanes % 2 * sizeof...(kLanes))...);
}

/// Transposes in squares of 16 bytes a row, for which every processor has shuffles. The source runs
/// along `across`, and the target along `along`.
template <class Item>
void transpose(const Item* source, Item* target, const Axis across, const Axis along) {
  using Row [[gnu::vector_size(16)]] = Item;
  constexpr std::int64_t kSide = sizeof(Row) / sizeof(Item);
  const std::int64_t rows = across.extent / kSide * kSide;
  const std::int64_t columns = along.extent / kSide * kSide;
  for (std::int64_t row = 0; row < rows; row += kSide) {
    for (std::int64_t column = 0; column < columns; column += kSide) {
      Row square[kSide];  // NOLINT(modernize-avoid-c-arrays): a template would drop the attribute
      for (int line = 0; line < kSide; ++line) {
        std::memcpy(&square[line], source + (column + line) * along.source_stride + row,
                    sizeof(Row));
      }
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
        Row before[kSide];  // NOLINT(modernize-avoid-c-arrays)
        std::copy_n(square, kSide, before);
        for (int line = 0; line < kSide / 2; ++line) {
          const auto lanes = std::make_index_sequence<kSide>();
          square[2 * line] = interleave<0>(before[line], before[line + kSide / 2], lanes);
          square[2 * line + 1] =
              interleave<kSide / 2>(before[line], before[line + kSide / 2], lanes);
        }
      }
      for (int line = 0; line < kSide; ++line) {
        std::memcpy(target + (row + line) * across.target_stride + column, &square[line],
                    sizeof(Row));
      }
    }
  }
  for (std::int64_t row = columns < along.extent ? 0 : rows; row < across.extent; ++row) {
    for (std::int64_t column = row < rows ? columns : 0; column < along.extent; ++column) {
      target[row * across.target_stride + column] = source[column * along.source_stride + row];
    }
  }
}

template <class Item>
void copy_box(const Item* source, Item* target, std::span<const Axis> axes) {
  const Axis axis = axes.front();
  if constexpr (std::is_integral_v<Item>) {
    if (axes.size() == 2 && axis.source_stride == 1 && axes[1].target_stride == 1) {
      transpose(source, target, axis, axes[1]);
      return;
    }
  }
  if (axes.size() == 1 && axis.source_stride == 0 && axis.target_stride == 1) {
    std::fill_n(target, axis.extent, *source);
    return;
  }
  if (axes.size() == 1 && axis.source_stride == 1 && axis.target_stride == 1) {
    std::copy_n(source, axis.extent, target);
    return;
  }
  for (std::int64_t at = 0; at < axis.extent; ++at) {
    if (axes.size() == 1) {
      target[at * axis.target_stride] = source[at * axis.source_stride];
    } else {
      copy_box(source + at * axis.source_stride, target + at * axis.target_stride, axes.subspan(1));
    }
  }
}

/// Halves the longest axis until the box is small, so that a transpose stays in cache.
template <class Item>
void copy_halves(const Item* source, Item* target, std::span<Axis> axes, std::int64_t items) {
  const bool streams = (axes.back().source_stride == 1 || axes.back().source_stride == 0) &&
                       axes.back().target_stride == 1;
  if (items <= kBoxItems || streams) {
    copy_box<Item>(source, target, axes);
    return;
  }
  Axis& longest = *std::ranges::max_element(axes, {}, &Axis::extent);
  const std::int64_t whole = longest.extent;
  const std::int64_t half =
      whole < 4 * kShortLoop ? whole / 2 : round_up(whole / 2, 2 * kShortLoop);
  longest.extent = half;
  copy_halves(source, target, axes, items / whole * half);
  longest.extent = whole - half;
  copy_halves(source + half * longest.source_stride, target + half * longest.target_stride, axes,
              items / whole * (whole - half));
  longest.extent = whole;
}

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

AddressRange address_range(const Tensor& tensor) {
  const auto first = reinterpret_cast<std::uintptr_t>(tensor.values().data());
  if (!tensor.is_dense()) {
    return {first, first + tensor.values().bytes()};
  }
  const auto item = static_cast<std::int64_t>(size_of(tensor.dtype()));
  AddressRange range{first, first + item};
  for (int mode = 0; mode < tensor.rank(); ++mode) {
    if (tensor.shape()[mode] == 0) {
      return {first, first};
    }
    const std::int64_t reach = (tensor.shape()[mode] - 1) * tensor.pattern()->strides[mode] * item;
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

}  // namespace

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    fail(ErrorKind::Value, "a tensor may have {} modes, and this one has {}", kMaxRank,
         shape.size());
  }
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorKind::Value, "the shape {} has a negative size", describe_shape(shape));
  }
}

std::shared_ptr<const Pattern> dense_pattern(Shape shape, Format format) {
  auto pattern = std::make_shared<Pattern>();
  pattern->strides.resize(shape.size());
  std::int64_t stride = 1;
  for (int level = format.depth(); level-- > 0;) {
    const int mode = format.levels[level].mode;
    pattern->strides[mode] = stride;
    stride = saturating_multiply(stride, shape[mode]);
  }
  pattern->shape = std::move(shape);
  pattern->format = std::move(format);
  return pattern;
}

bool is_contiguous(const Pattern& pattern) {
  return has_layout(pattern, pattern.format);
}

bool has_layout(const Pattern& pattern, const Format& format) {
  std::int64_t stride = 1;
  for (const LevelFormat& level : std::views::reverse(format.levels)) {
    const std::int64_t extent = pattern.shape[level.mode];
    if (level.kind != LevelKind::Dense || (extent > 1 && pattern.strides[level.mode] != stride)) {
      return false;
    }
    stride = saturating_multiply(stride, extent);
  }
  return true;
}

void copy_dense(const Tensor& source, const Tensor& target) {
  const std::int64_t items = source.nnz();
  if (items == 0) {
    return;
  }
  std::vector<Axis> axes;
  for (int mode = 0; mode < source.rank(); ++mode) {
    if (source.shape()[mode] > 1) {
      axes.push_back(
          {source.shape()[mode], source.pattern()->strides[mode], target.pattern()->strides[mode]});
    }
  }
  if (axes.empty()) {
    axes.push_back({1, 1, 1});
  }
  std::ranges::sort(axes, {}, [](const Axis& axis) { return -std::abs(axis.target_stride); });
  for (std::size_t inner = axes.size() - 1; inner > 0; --inner) {
    if (Axis& around = axes[inner - 1];
        around.source_stride == axes[inner].source_stride * axes[inner].extent &&
        around.target_stride == axes[inner].target_stride * axes[inner].extent) {
      axes[inner].extent *= around.extent;
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(inner) - 1);
    }
  }
  std::stable_partition(axes.begin(), axes.end() - 1,
                        [](const Axis& axis) { return axis.source_stride != 1; });
  if (axes.size() > 1 && axes.back().extent < kShortLoop && axes.end()[-2].extent >= kShortLoop) {
    std::swap(axes.back(), axes.end()[-2]);
  }
  const Axis outer = axes.front();
  const std::int64_t slice = items / outer.extent;
  visit_item(size_of(source.dtype()), [&]<class Item>(Item) {
    const std::int64_t grain = ceil_divide(64 * kBoxItems, slice);
    parallel_ranges(outer.extent, grain, [&](std::int64_t begin, std::int64_t end) {
      std::vector<Axis> part = axes;
      part.front().extent = end - begin;
      copy_halves(source.values().as<Item>().data() + begin * outer.source_stride,
                  target.values().as<Item>().data() + begin * outer.target_stride, part,
                  slice * (end - begin));
    });
  });
}

Tensor dense_copy(const Tensor& source, const Format& format) {
  Tensor target(dense_pattern(source.shape(), format),
                Buffer::allocate(source.nnz(), size_of(source.dtype())), source.fill());
  copy_dense(source, target);
  return target;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const AddressRange first = address_range(a);
  const AddressRange second = address_range(b);
  return first.begin < second.end && second.begin < first.end;
}

}  // namespace fibril
