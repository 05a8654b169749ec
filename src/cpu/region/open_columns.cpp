#include "cpu/region/open_columns.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "lang/range.hpp"

namespace fibril::cpu {
namespace {

using lang::Range;

/// Bounds a mask's condition over boxes of coordinates.
class ColumnSearch {
 public:
  ColumnSearch(const plan::Plan& plan, const plan::Region::Mask& mask, const Call& call,
               std::span<const Stretch> tile, std::int64_t unit)
      : plan_(plan), mask_(mask), call_(call), tile_(tile), unit_(unit) {}

  /// The first or last of these blocks of columns in which the mask may be open.
  std::optional<std::int64_t> find_open(std::int64_t begin, std::int64_t end, bool last) {
    columns_ = {begin * unit_, std::min(end * unit_, tile_.back().end)};
    if (const Range holds = bounds(mask_.condition);
        mask_.opens_when ? holds.high == 0 : holds.low == 1) {
      return std::nullopt;
    }
    if (end - begin == 1) {
      return begin;
    }
    const std::int64_t middle = (begin + end) / 2;
    const auto in_half = [&](bool upper) {
      return upper ? find_open(middle, end, last) : find_open(begin, middle, last);
    };
    const std::optional<std::int64_t> found = in_half(last);
    return found ? found : in_half(!last);
  }

 private:
  [[nodiscard]] std::int64_t extent_of(int index) const {
    return call_.extents[plan_.indices[index].origin];
  }

  [[nodiscard]] Stretch stretch_of(int index) const {
    const auto axis = std::ranges::find(mask_.indices, index);
    if (axis == mask_.indices.end()) {
      return {0, extent_of(index)};
    }
    return index == mask_.indices.back() ? columns_ : tile_[axis - mask_.indices.begin()];
  }

  [[nodiscard]] Range bounds(const lang::Expr& expr) const {
    switch (expr->kind) {
      case lang::Kind::Literal: return lang::range_of(expr->value);
      case lang::Kind::Extent: return {extent_of(expr->id), extent_of(expr->id)};
      case lang::Kind::Index: return {stretch_of(expr->id).begin, stretch_of(expr->id).end - 1};
      case lang::Kind::Access: return bounds_of_entries(*expr);
      default: break;
    }
    std::array<Range, 3> operands;
    std::ranges::transform(expr->operands, operands.begin(),
                           [&](const lang::Expr& operand) { return bounds(operand); });
    return lang::range_of(expr->op, expr->dtype, std::span(operands).first(expr->operands.size()));
  }

  [[nodiscard]] Range bounds_of_entries(const lang::Node& access) const {
    const Tensor& tensor = *call_.tensors[access.id];
    const Range whole = lang::range_of(tensor.dtype());
    Range found{whole.high, whole.low};
    const auto scan = [&](auto item) {
      widen(access, 0, reinterpret_cast<const decltype(item)*>(tensor.values().data()), whole,
            found);
      return found.low <= found.high ? found : whole;
    };
    switch (tensor.dtype()) {
      case DType::Bool:
      case DType::UInt8: return capped(scan(std::uint8_t{}), whole);
      case DType::Int32: return scan(std::int32_t{});
      case DType::Int64: return scan(std::int64_t{});
      default: return whole;
    }
  }

  /// A true value may be any byte but 0.
  static Range capped(const Range& bytes, const Range& whole) {
    return {std::min(bytes.low, whole.high), std::min(bytes.high, whole.high)};
  }

  template <class Item>
  void widen(const lang::Node& access, std::size_t mode, const Item* items, const Range& whole,
             Range& found) const {
    const bool is_scalar = access.operands.empty();
    const auto [begin, end] = is_scalar ? Stretch{0, 1} : stretch_of(access.operands[mode]->id);
    const std::int64_t stride = is_scalar ? 0 : call_.tensors[access.id]->pattern()->strides[mode];
    if (mode + 1 < access.operands.size()) {
      for (std::int64_t at = begin; at < end && !whole.is_within(found); ++at) {
        widen(access, mode + 1, items + at * stride, whole, found);
      }
      return;
    }
    Item low = std::numeric_limits<Item>::max();
    Item high = std::numeric_limits<Item>::min();
    for (std::int64_t at = begin; at < end; ++at) {
      low = std::min(low, items[at * stride]);
      high = std::max(high, items[at * stride]);
    }
    found = unite(found, {low, high});
  }

  const plan::Plan& plan_;
  const plan::Region::Mask& mask_;
  const Call& call_;
  std::span<const Stretch> tile_;
  std::int64_t unit_;
  Stretch columns_;
};

}  // namespace

Stretch open_columns(const plan::Plan& plan, const plan::Region::Mask& mask, const Call& call,
                     std::span<const Stretch> tile, std::int64_t unit) {
  const std::int64_t blocks = ceil_divide(tile.back().end, unit);
  ColumnSearch search(plan, mask, call, tile, unit);
  const std::optional<std::int64_t> first = search.find_open(0, blocks, false);
  std::int64_t begin = first.value_or(0);
  std::int64_t end = first ? search.find_open(begin, blocks, true).value_or(begin) + 1 : 0;
  if (end < blocks) {
    ++end;
  } else if (begin > 0) {
    --begin;
  }
  return {begin * unit, std::min(end * unit, tile.back().end)};
}

}  // namespace fibril::cpu
