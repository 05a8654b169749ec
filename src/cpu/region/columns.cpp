#include "cpu/region/columns.hpp"

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "lang/range.hpp"
#include "plan/masks.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

using lang::Range;

/// Of the items, each with the bits of `flip` inverted.
template <class Item>
FIBRIL_MULTIVERSION Range extremes(const Item* items, std::int64_t count, std::int64_t stride,
                                   Item flip) {
  constexpr std::int64_t kTogether =
      32;  // a fixed length is vectorised at any level of optimisation
  Item low = std::numeric_limits<Item>::max();
  Item high = std::numeric_limits<Item>::min();
  const auto take = [&](Item item) {
    low = std::min<Item>(low, item ^ flip);
    high = std::max<Item>(high, item ^ flip);
  };
  std::int64_t done = 0;
  for (; stride == 1 && done + kTogether <= count; done += kTogether) {
    for (std::int64_t at = 0; at < kTogether; ++at) {
      take(items[done + at]);
    }
  }
  for (; done < count; ++done) {
    take(items[done * stride]);
  }
  return {low, high};
}

/// Bounds a mask's condition over boxes of coordinates, and halves those that it cannot decide.
class ColumnSearch {
 public:
  ColumnSearch(const plan::Plan& plan, const plan::Region::Mask& mask, const Call& call,
               std::span<const Stretch> tile, std::int64_t unit)
      : plan_(plan), mask_(mask), call_(call), tile_(tile), unit_(unit) {}

  std::vector<OpenColumns> run() {
    const std::int64_t end = tile_.back().end;
    search(0, unit_ *
                  static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_divide(end, unit_))));
    const auto is_all = [&](const Stretch& own) { return own.begin == 0 && own.end == end; };
    if (mask_.keeps_closed && found_.empty()) {
      add({0, 1}, false);
    } else if (mask_.keeps_closed && found_.back().columns.end < end) {
      add({found_.back().columns.end, found_.back().columns.end + 1}, false);
    } else if (mask_.keeps_closed && !is_all(found_.back().columns)) {
      OpenColumns& last = found_.back();
      --last.columns.begin;
      last.mixed.insert(last.mixed.begin(), {last.columns.begin, last.columns.begin + 1});
    }
    return std::move(found_);
  }

 private:
  void search(std::int64_t begin, std::int64_t length) {
    columns_ = {begin, std::min(begin + length, tile_.back().end)};
    if (columns_.begin >= columns_.end) {
      return;
    }
    const Range holds = bounds(mask_.condition);
    if (holds.low != holds.high && length > unit_) {
      search(begin, length / 2);
      search(begin + length / 2, length / 2);
    } else if (holds.low != holds.high || (holds.low == 1) == mask_.opens_when) {
      add(columns_, holds.low == holds.high);
    }
  }

  /// A short gap is quicker to mask than to start another window after.
  void add(Stretch columns, bool is_open) {
    if (found_.empty() || columns.begin > found_.back().columns.end + unit_) {
      found_.push_back({{columns.begin, columns.begin}});
    }
    OpenColumns& last = found_.back();
    const Stretch mixed{last.columns.end, is_open ? columns.begin : columns.end};
    if (!last.mixed.empty() && last.mixed.back().end == mixed.begin) {
      last.mixed.back().end = mixed.end;
    } else if (mixed.begin < mixed.end) {
      last.mixed.push_back(mixed);
    }
    last.columns.end = columns.end;
  }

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
    if (plan::tests_for_infinity(expr)) {
      const Range other = differences(*expr->operands[0], expr->operands[1]->value);
      return expr->op == Op::NotEqual ? other : Range{1 - other.high, 1 - other.low};
    }
    std::array<Range, 3> operands;
    std::ranges::transform(expr->operands, operands.begin(),
                           [&](const lang::Expr& operand) { return bounds(operand); });
    return lang::range_of(expr->op, expr->dtype, std::span(operands).first(expr->operands.size()));
  }

  [[nodiscard]] Range bounds_of_entries(const lang::Node& access) const {
    const Range whole = lang::range_of(access.dtype);
    switch (access.dtype) {
      case DType::Bool: return differences(access, false);  // a true value may be any byte but 0
      case DType::UInt8: return scan(access, std::uint8_t{}, whole);
      case DType::Int32: return scan(access, std::int32_t{}, whole);
      case DType::Int64: return scan(access, std::int64_t{}, whole);
      default: return whole;
    }
  }

  /// Of whether an entry's bits differ from those of `value`.
  [[nodiscard]] Range differences(const lang::Node& access, const Scalar& value) const {
    Range found{0, 1};
    visit_item(size_of(access.dtype), [&]<class Bits>(Bits bits) {
      if constexpr (std::is_integral_v<Bits>) {
        value.cast(access.dtype).store(&bits);
        const Range own = scan(access, bits, found);
        found = {own.low > 0 ? 1 : 0, own.high > 0 ? 1 : 0};
      }
    });
    return found;
  }

  /// The range of the entries in the box, with the bits of `flip` inverted. The search ends once
  /// that covers `enough`.
  template <class Item>
  [[nodiscard]] Range scan(const lang::Node& access, Item flip, const Range& enough) const {
    const Tensor& tensor = *call_.tensors[access.id];
    const Item* items = tensor.values().as<Item>().data();
    Range found{std::numeric_limits<Item>::max(), std::numeric_limits<Item>::min()};
    const auto take = [&](const Item* first, std::int64_t count, std::int64_t stride) {
      found = unite(found, extremes(first, count, stride, flip));
      return !enough.is_within(found);
    };
    if (tensor.is_dense()) {
      scan_dense(access, 0, items, take);
      return found.low <= found.high ? found : enough;
    }
    Item fill{};
    tensor.fill().store(&fill);
    const Stretch rows = stretch_of(access.operands[0]->id);
    const Stretch columns = stretch_of(access.operands[1]->id);
    for (std::int64_t row = rows.begin; row < rows.end && !enough.is_within(found); ++row) {
      std::int64_t unstored = columns.end - columns.begin;
      visit_stored(tensor, row, columns,
                   [&](std::int64_t, std::int64_t position, std::int64_t count) {
                     take(items + position, count, 1);
                     unstored -= count;
                   });
      take(&fill, unstored > 0 ? 1 : 0, 1);
    }
    return found.low <= found.high ? found : enough;
  }

  template <class Item, class Take>
  bool scan_dense(const lang::Node& access, std::size_t mode, const Item* items,
                  const Take& take) const {
    if (access.operands.empty()) {
      return take(items, 1, 1);
    }
    const auto [begin, end] = stretch_of(access.operands[mode]->id);
    const std::int64_t stride = call_.tensors[access.id]->pattern()->strides[mode];
    if (mode + 1 == access.operands.size()) {
      return take(items + begin * stride, end - begin, stride);
    }
    for (std::int64_t at = begin; at < end; ++at) {
      if (!scan_dense(access, mode + 1, items + at * stride, take)) {
        return false;
      }
    }
    return true;
  }

  const plan::Plan& plan_;
  const plan::Region::Mask& mask_;
  const Call& call_;
  std::span<const Stretch> tile_;
  std::int64_t unit_;
  Stretch columns_;
  std::vector<OpenColumns> found_;
};

}  // namespace

std::vector<OpenColumns> find_open_columns(const plan::Plan& plan, const plan::Region::Mask& mask,
                                           const Call& call, std::span<const Stretch> tile,
                                           std::int64_t unit) {
  return ColumnSearch(plan, mask, call, tile, unit).run();
}

}  // namespace fibril::cpu
