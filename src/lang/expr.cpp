#include "lang/expr.hpp"

#include <algorithm>

namespace fibril::lang {

bool is_padded(const Expr& access) {
  return std::ranges::count(access->fits, Fit::Padded) > 0;
}

bool fails_itself(const Node& node) {
  if (node.kind == Kind::Access) {
    return std::ranges::count(node.fits, Fit::Lookup) > 0;
  }
  if (node.kind != Kind::Call || !is_integer(node.dtype)) {
    return false;
  }
  if (node.op == Op::Inside) {
    return node.fits.empty();  // it has a fit once it is proven
  }
  const Node& right = *node.operands.back();
  const bool is_literal = right.kind == Kind::Literal;
  if (node.op == Op::Power) {
    return kind_of(node.dtype) == DTypeKind::Signed && (!is_literal || right.value.as_real() < 0);
  }
  return node.op == Op::Narrow || (is_division(node.op) && (!is_literal || right.value.is_zero()));
}

Expr make(Node node) {
  node.free = {};
  node.reduces = node.kind == Kind::Reduce;
  node.can_fail = fails_itself(node);
  node.height = 1;
  node.scans = is_scan(node) || node.kind == Kind::Select;
  if (node.kind == Kind::Index || is_scan(node)) {
    node.free.insert(node.id);
  }
  for (const Expr& operand : node.operands) {
    node.free |= operand->free;
    node.reduces |= operand->reduces;
    node.scans |= operand->scans;
    node.can_fail |= operand->can_fail;
    node.height = std::max(node.height, operand->height + 1);
  }
  for (const int index : node.indices) {
    node.free.erase(index);
  }
  return std::make_shared<const Node>(std::move(node));
}

Expr make_literal(const Scalar& value) {
  return make({.kind = Kind::Literal, .dtype = value.dtype(), .value = value});
}

Expr make_index(int index) {
  return make({.kind = Kind::Index, .weak = true, .id = index});
}

Expr make_extent(int index) {
  return make({.kind = Kind::Extent, .weak = true, .id = index});
}

Expr make_call(Op op, DType dtype, std::vector<Expr> operands, Place place) {
  return make({.kind = Kind::Call,
               .op = op,
               .dtype = dtype,
               .operands = std::move(operands),
               .place = place});
}

Expr make_cast(const Expr& expr, DType dtype) {
  if (expr->dtype == dtype) {
    return expr;
  }
  if (expr->kind == Kind::Literal) {
    return make_literal(expr->value.cast(dtype));
  }
  return make_call(Op::Cast, dtype, {expr}, expr->place);
}

Expr make_reduce(Op op, std::vector<int> indices, const Expr& body) {
  if (indices.empty()) {
    return body;
  }
  return make({.kind = Kind::Reduce,
               .op = op,
               .dtype = body->dtype,
               .operands = {body},
               .indices = std::move(indices),
               .place = body->place});
}

Expr make_access(int tensor, DType dtype, const std::vector<int>& indices) {
  Node node{.kind = Kind::Access, .dtype = dtype, .id = tensor};
  for (const int index : indices) {
    node.operands.push_back(make_index(index));
    node.fits.push_back(Fit::Exact);
  }
  return make(std::move(node));
}

Expr map_operands(const Expr& expr, FunctionRef<Expr(const Expr&)> change) {
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) {
    operands.push_back(change(operand));
  }
  if (operands == expr->operands) {
    return expr;
  }
  Node node = *expr;
  node.operands = std::move(operands);
  return make(std::move(node));
}

Expr replace(const Expr& expr, const Expr& old, const Expr& replacement) {
  if (expr == old) {
    return replacement;
  }
  return map_operands(expr,
                      [&](const Expr& operand) { return replace(operand, old, replacement); });
}

Expr substitute(const Expr& expr, const std::map<int, Expr>& subscripts) {
  const auto own = subscripts.find(expr->id);
  if (expr->kind == Kind::Index) {
    return own == subscripts.end() ? expr : own->second;
  }
  Expr changed =
      map_operands(expr, [&](const Expr& operand) { return substitute(operand, subscripts); });
  if (!is_scan(*expr) || own == subscripts.end()) {
    return changed;
  }
  Node scan = *changed;
  scan.id = own->second->id;
  return make(std::move(scan));
}

Expr transform(const Expr& expr, FunctionRef<Expr(const Expr&)> change) {
  return change(
      map_operands(expr, [&](const Expr& operand) { return transform(operand, change); }));
}

bool has_node(const Expr& expr, FunctionRef<bool(const Expr&)> test) {
  return test(expr) || std::ranges::any_of(expr->operands, [&](const Expr& operand) {
           return has_node(operand, test);
         });
}

bool holds_scatter(const Expr& expr) {
  return has_node(expr, [](const Expr& node) { return is_call(node, Op::Inside); });
}

void visit(const Expr& expr, FunctionRef<void(const Expr&)> see) {
  see(expr);
  for (const Expr& operand : expr->operands) {
    visit(operand, see);
  }
}

int count_nodes(const Expr& expr) {
  int count = 0;
  visit(expr, [&](const Expr&) { ++count; });
  return count;
}

std::vector<Expr> flatten(const Expr& expr, Op op) {
  if (!is_call(expr, op)) {
    return {expr};
  }
  std::vector<Expr> leaves = flatten(expr->operands[0], op);
  for (Expr& leaf : flatten(expr->operands[1], op)) {
    leaves.push_back(std::move(leaf));
  }
  return leaves;
}

bool same_expr(const Expr& a, const Expr& b) {
  return a == b || (a->kind == b->kind && a->op == b->op && a->dtype == b->dtype &&
                    a->id == b->id && a->value.identical(b->value) && a->indices == b->indices &&
                    std::ranges::equal(a->operands, b->operands, same_expr));
}

std::optional<std::int64_t> coefficient_of(const Expr& subscript, int index) {
  if (!subscript->free.contains(index)) {
    return 0;
  }
  if (subscript->kind == Kind::Index) {
    return 1;
  }
  if (subscript->kind != Kind::Call || subscript->dtype != DType::Int64) {
    return std::nullopt;
  }
  const Expr& left = subscript->operands.front();
  const Expr& right = subscript->operands.back();
  const std::optional<std::int64_t> a = coefficient_of(left, index);
  const std::optional<std::int64_t> b = left == right ? a : coefficient_of(right, index);
  if (!a || !b) {
    return std::nullopt;
  }
  switch (subscript->op) {
    case Op::Add: return combine(Op::Add, *a, *b).as_integer();
    case Op::Subtract: return combine(Op::Subtract, *a, *b).as_integer();
    case Op::Negate: return combine(Op::Multiply, *a, std::int64_t{-1}).as_integer();
    case Op::Multiply:
      if (left->kind == Kind::Literal) {
        return combine(Op::Multiply, left->value, *b).as_integer();
      }
      if (right->kind == Kind::Literal) {
        return combine(Op::Multiply, right->value, *a).as_integer();
      }
      return std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<std::int64_t> constant_term(const Expr& subscript) {
  if (subscript->kind == Kind::Index || subscript->kind == Kind::Literal) {
    return subscript->kind == Kind::Index ? 0 : subscript->value.as_integer();
  }
  const bool is_linear = is_call(subscript, Op::Add) || is_call(subscript, Op::Subtract) ||
                         is_call(subscript, Op::Multiply) || is_call(subscript, Op::Negate);
  const std::optional<std::int64_t> left =
      is_linear ? constant_term(subscript->operands.front()) : std::nullopt;
  const std::optional<std::int64_t> right =
      left ? constant_term(subscript->operands.back()) : std::nullopt;
  if (!right) {
    return std::nullopt;
  }
  return apply(subscript->op, DType::Int64, std::array<Scalar, 2>{*left, *right})
      .value_or(0)
      .as_integer();
}

}  // namespace fibril::lang
