#include "cpu/stencil/subscripts.hpp"

#include <algorithm>
#include <bit>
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

std::optional<Subscript> divide(Op op, const Subscript& a, std::int64_t divisor,
                                const Offset& room) {
  if (divisor <= 0) {
    return std::nullopt;
  }
  if (const std::int64_t factor = divisor / std::gcd(divisor, a.step); factor > 1) {
    if (factor <= (a.axis == Axis::Row ? room.row : room.column)) {
      throw CellTooSmall{a.axis, factor};
    }
    return std::nullopt;
  }
  const std::int64_t quotient = floor_divide(a.first, divisor);
  return op == Op::FloorDivide ? bounded(a.axis, a.step / divisor, quotient)
                               : bounded(Axis::None, 0, a.first - quotient * divisor);
}

std::optional<Subscript> combine(Op op, const Subscript& a, const Subscript& b,
                                 const Offset& room) {
  const Axis axis = a.axis == Axis::None ? b.axis : a.axis;
  const bool has_one_axis = b.axis == Axis::None || b.axis == axis;
  const std::int64_t divisor = b.axis == Axis::None ? b.first : 0;
  switch (op) {
    case Op::Add:
      return has_one_axis ? bounded(axis, a.step + b.step, a.first + b.first) : std::nullopt;
    case Op::Subtract:
      return has_one_axis ? bounded(axis, a.step - b.step, a.first - b.first) : std::nullopt;
    case Op::Negate: return bounded(axis, -a.step, -a.first);
    case Op::Multiply:
      return a.step * b.step == 0
                 ? bounded(axis, a.step * b.first + b.step * a.first, a.first * b.first)
                 : std::nullopt;
    case Op::FloorDivide:
    case Op::Modulo: return divide(op, a, divisor, room);
    case Op::And:
      return divisor > 0 && std::has_single_bit(static_cast<std::uint64_t>(divisor + 1))
                 ? divide(Op::Modulo, a, divisor + 1, room)
                 : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Subscript> Scope::affine(const Expr& expr) const {
  if (expr->dtype != DType::Int64) {
    return std::nullopt;
  }
  switch (expr->kind) {
    case lang::Kind::Literal: return bounded(Axis::None, 0, expr->value.as_integer());
    case lang::Kind::Index: return indices.at(expr->id);
    case lang::Kind::Extent: return bounded(Axis::None, 0, (*extents)[expr->id]);
    case lang::Kind::Call: break;
    default: return std::nullopt;
  }
  const std::optional<Subscript> a = affine(expr->operands.front());
  const std::optional<Subscript> b = a && expr->operands.size() > 1 ? affine(expr->operands[1]) : a;
  return a && b ? combine(expr->op, *a, *b, room) : std::nullopt;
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
