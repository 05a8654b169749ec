#include "lang/integer_sums.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"

namespace fibril::lang {
namespace {

bool is_typed_byte(const Expr& factor) {
  return !factor->weak && is_integer(factor->dtype) && size_of(factor->dtype) == 1;
}

double largest_magnitude(const Expr& factor) {
  if (factor->kind == Kind::Literal) {
    return std::abs(factor->value.as_real());
  }
  return std::max(identity_of(Op::Min, factor->dtype).as_real(),
                  -identity_of(Op::Max, factor->dtype).as_real());
}

bool keeps_low_bits(const Node& node) {
  const bool is_ring = node.op == Op::Add || node.op == Op::Subtract || node.op == Op::Multiply ||
                       node.op == Op::Negate;
  return is_ring && (node.kind == Kind::Call || node.kind == Kind::Reduce || is_scan(node));
}

Expr low_bits_of(const Expr& expr, DType dtype) {
  if (is_call(expr, Op::Narrow)) {
    return make_cast(low_bits_of(expr->operands[0], DType::Int32), dtype);
  }
  // A sum of int32 stays one, since the instructions that multiply bytes give that type.
  if (!is_integer(expr->dtype) || size_of(expr->dtype) < sizeof(std::int64_t)) {
    return make_cast(expr, dtype);
  }
  if (is_call(expr, Op::Cast) && !is_inexact(expr->operands[0]->dtype)) {
    return low_bits_of(expr->operands[0], dtype);
  }
  if (!keeps_low_bits(*expr)) {
    return make_cast(expr, dtype);
  }
  Node node = *map_operands(expr, [&](const Expr& operand) { return low_bits_of(operand, dtype); });
  node.dtype = dtype;
  node.weak = false;
  return make(std::move(node));
}

}  // namespace

bool is_product_of_bytes(std::span<const Expr> factors) {
  return std::ranges::count_if(factors, is_typed_byte) >= 2 &&
         std::ranges::all_of(factors, [](const Expr& factor) {
           const bool is_whole_number = factor->weak && factor->free.empty() &&
                                        factor->kind != Kind::Extent && is_integer(factor->dtype);
           return is_whole_number || size_of(factor->dtype) == 1;
         });
}

bool always_fits_int32(std::span<const int> indices, std::span<const Expr> factors,
                       std::span<const std::int64_t> extents) {
  double most = 1;
  for (const int index : indices) {
    most *= static_cast<double>(extents[index]);
  }
  for (const Expr& factor : factors) {
    most *= largest_magnitude(factor);
  }
  return most <= static_cast<double>(kMaxInt32);
}

Expr cast_through_sums(const Expr& expr, DType dtype) {
  const bool narrows = is_integer(dtype) && size_of(dtype) < sizeof(std::int64_t);
  return narrows && (expr->reduces || expr->scans) ? low_bits_of(expr, dtype)
                                                   : make_cast(expr, dtype);
}

}  // namespace fibril::lang
