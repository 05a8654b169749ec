#include "cpu/stencil/subscripts.hpp"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.hpp"

namespace fibril::cpu::stencil {
namespace {

/// Keeps all arithmetic on subscripts far from overflow.
std::optional<Subscript> bounded(Axis axis, std::int64_t step, std::int64_t first) {
  if (step < 0 || step > kMaxInt32 || first < -kMaxInt32 || first > kMaxInt32) {
    return std::nullopt;
  }
  return Subscript{step == 0 ? Axis::None : axis, step, first};
}

}  // namespace

lang::Affine as_affine(const Subscript& subscript) {
  return lang::Affine::variable(subscript.axis == Axis::Row ? 0 : 1) * subscript.step +
         lang::Affine{subscript.first};
}

std::optional<Subscript> as_subscript(const lang::Affine& affine, const Offset& room) {
  if (affine.quotients.empty()) {
    const Offset step{affine.factor(0), affine.factor(1)};
    return step.row != 0 && step.column != 0 ? std::nullopt
                                             : bounded(step.row != 0 ? Axis::Row : Axis::Column,
                                                       step.row + step.column, affine.constant);
  }
  const lang::Quotient& quotient =
      *std::ranges::max_element(affine.quotients, {}, &lang::Quotient::divisor);
  if (const std::optional<Subscript> dividend = as_subscript(quotient.dividend, room)) {
    const std::int64_t factor = quotient.divisor / std::gcd(quotient.divisor, dividend->step);
    if (factor <= (dividend->axis == Axis::Row ? room.row : room.column)) {
      throw CellTooSmall{dividend->axis, factor};
    }
  }
  return std::nullopt;
}

Offset along(Axis axis, std::int64_t cells) {
  return {axis == Axis::Row ? cells : 0, axis == Axis::Column ? cells : 0};
}

Offset remove_shift(std::vector<Subscript>& subscripts) {
  Offset shift;
  for (const Axis axis : {Axis::Row, Axis::Column}) {
    const int mode = mode_along(subscripts, axis);
    const std::int64_t cells =
        mode < 0 ? 0 : floor_divide(subscripts[mode].first, subscripts[mode].step);
    for (Subscript& subscript : subscripts) {
      subscript.first -= subscript.axis == axis ? cells * subscript.step : 0;
      require(bounded(subscript.axis, subscript.step, subscript.first).has_value());
    }
    shift = shift + along(axis, cells);
  }
  return shift;
}

int mode_along(std::span<const Subscript> subscripts, Axis axis) {
  const auto found = std::ranges::find(subscripts, axis, &Subscript::axis);
  return found == subscripts.end() ? -1 : static_cast<int>(found - subscripts.begin());
}

}  // namespace fibril::cpu::stencil
