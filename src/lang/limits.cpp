#include "lang/limits.hpp"

#include <algorithm>
#include <utility>

namespace fibril::lang {
namespace {

/// Limits are held within this, so that solving does not wrap them. Indices stay far below it.
constexpr std::int64_t kFar = std::int64_t{1} << 61;

Expr integer(Op op, const Expr& a, const Expr& b) {
  return make_call(op, DType::Int64, {a, b});
}

Expr integer(Op op, const Expr& a, std::int64_t b) {
  return integer(op, a, make_literal(b));
}

Expr within(const Expr& value, std::int64_t most) {
  return integer(Op::Min, integer(Op::Max, value, -most), most);
}

/// The comparison that holds where `op` does not, or with its sides swapped.
Op opposite_of(Op op) {
  constexpr std::array kOpposites{Op::NotEqual, Op::Equal,     Op::GreaterEqual,
                                  Op::Greater,  Op::LessEqual, Op::Less};
  return kOpposites[static_cast<int>(op) - static_cast<int>(Op::Equal)];
}

Op mirror_of(Op op) {
  constexpr std::array kMirrors{Op::Equal,        Op::NotEqual, Op::Greater,
                                Op::GreaterEqual, Op::Less,     Op::LessEqual};
  return kMirrors[static_cast<int>(op) - static_cast<int>(Op::Equal)];
}

void change_ends(Limits& limits, FunctionRef<Expr(const Expr&)> change) {
  const bool is_point = limits.is_point();
  limits.low = limits.low ? change(limits.low) : nullptr;
  limits.high = is_point ? limits.low : limits.high ? change(limits.high) : nullptr;
}

/// Turns limits on `call` into limits on its operand `own`.
bool undo(const Node& call, int own, Limits& limits) {
  const Expr& other = call.operands[call.operands.size() == 1 ? 0 : 1 - own];
  const std::int64_t scale = other->kind == Kind::Literal ? other->value.as_integer() : 0;
  if (call.op == Op::Add || (call.op == Op::Subtract && own == 0)) {
    const Op inverse = call.op == Op::Add ? Op::Subtract : Op::Add;
    change_ends(limits, [&](const Expr& end) { return integer(inverse, end, other); });
  } else if (call.op == Op::Subtract || call.op == Op::Negate) {
    const Expr from = call.op == Op::Negate ? make_literal(std::int64_t{0}) : other;
    change_ends(limits, [&](const Expr& end) { return integer(Op::Subtract, from, end); });
    std::swap(limits.low, limits.high);
  } else if (call.op == Op::Multiply && scale > 0 && scale < kFar) {
    limits.low = limits.low ? integer(Op::Add, limits.low, scale - 1) : nullptr;
    change_ends(limits, [&](const Expr& end) { return integer(Op::FloorDivide, end, scale); });
  } else if (call.op == Op::FloorDivide && own == 0 && scale > 0 && scale < kFar) {
    change_ends(limits, [&](const Expr& end) {
      return integer(Op::Multiply, within(end, kFar / scale), scale);
    });
    limits.high = limits.high ? integer(Op::Add, limits.high, scale - 1) : nullptr;
  } else if (call.op == Op::Abs && limits.high) {
    limits.is_exact = limits.is_exact && !limits.low;
    limits.low = integer(Op::Subtract, make_literal(std::int64_t{0}), limits.high);
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<Limits> solve_for(const Test& test, int index,
                                std::span<const std::int64_t> extents) {
  const Node& comparison = *test.comparison;
  const auto uses = [&](const Expr& expr) { return expr->free.contains(index); };
  const int side = uses(comparison.operands[0]) ? 0 : 1;
  Op op = test.holds ? comparison.op : opposite_of(comparison.op);
  op = side == 0 ? op : mirror_of(op);
  const Node* own = comparison.operands[side].get();
  const bool is_plain = op == Op::Equal && own->kind == Kind::Index;
  const auto is_huge = [&](int other) { return extents[other] > kFar / 4; };
  if (op == Op::NotEqual || own->dtype != DType::Int64 || comparison.id == kOpaque ||
      std::ranges::count_if(comparison.operands, uses) != 1 ||
      (!is_plain && std::ranges::any_of(comparison.free.items(), is_huge))) {
    return std::nullopt;
  }
  Expr value = comparison.operands[1 - side];
  if (!is_plain && value->kind != Kind::Index) {
    value = within(value, kFar);
  }
  Limits limits{test, value, value};
  if (op == Op::Less || op == Op::LessEqual) {
    limits = {test, nullptr, op == Op::Less ? integer(Op::Subtract, value, 1) : value};
  } else if (op != Op::Equal) {
    limits = {test, op == Op::Greater ? integer(Op::Add, value, 1) : value, nullptr};
  }
  while (own->kind == Kind::Call && own->dtype == DType::Int64 &&
         std::ranges::count_if(own->operands, uses) == 1) {
    const int operand = uses(own->operands[0]) ? 0 : 1;
    if (!undo(*own, operand, limits)) {
      return std::nullopt;
    }
    own = own->operands[operand].get();
  }
  return own->kind == Kind::Index ? std::optional(limits) : std::nullopt;
}

int solvable_index(const Test& test, std::span<const std::int64_t> extents) {
  const Node& right = *test.comparison->operands[1];
  if (is_call(test.comparison->operands[0], Op::Inside) && right.kind == Kind::Index &&
      solve_for(test, right.id, extents)) {
    return right.id;
  }
  int longest = -1;
  for (const int index : test.comparison->free.items()) {
    if ((longest < 0 || extents[index] >= extents[longest]) && solve_for(test, index, extents)) {
      longest = index;
    }
  }
  return longest;
}

}  // namespace fibril::lang
