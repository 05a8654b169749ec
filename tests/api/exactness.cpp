#include "api/exactness.hpp"

#include <algorithm>
#include <cmath>

#include "base/half.hpp"

namespace fibril::testing {
namespace {

double magnitude(const Scalar& value) {
  const double size = std::fabs(value.as_real()) + std::fabs(value.as_complex().imag());
  return std::isfinite(size) ? size : 0;
}

class Bounder {
 public:
  Bounder(const lang::Checked& checked, const std::vector<const Tensor*>& tensors)
      : checked_(checked), tensors_(tensors) {}

  double bound(const lang::Expr& expr) {
    double size = own_bound(*expr);
    if (!is_inexact(expr->dtype)) {
      return std::min(size, std::exp2(8.0 * static_cast<double>(size_of(expr->dtype))));
    }
    // Two bits are left for halves and quarters.
    const double limit = real_part_of(expr->dtype) == DType::Float64 ? 0x1p51 : 0x1p22;
    const bool is_regrouped =
        expr->kind == lang::Kind::Reduce || (is_call(expr, Op::Multiply) && !is_half(expr->dtype));
    is_exact = is_exact && (!is_regrouped || size <= limit);
    return size;
  }

  bool is_exact = true;

 private:
  [[nodiscard]] double largest_entry(int tensor) const {
    const Entries entries = tensors_[tensor]->to_entries();
    double largest = magnitude(checked_.tensors[tensor].fill);
    for (std::int64_t at = 0; at < entries.count; ++at) {
      largest = std::max(
          largest, magnitude(Scalar::load(entries.dtype,
                                          entries.values.data() + at * size_of(entries.dtype))));
    }
    return largest;
  }

  double own_bound(const lang::Node& node) {
    switch (node.kind) {
      case lang::Kind::Literal: return magnitude(node.value);
      case lang::Kind::Access: return largest_entry(node.id);
      case lang::Kind::Index:
      case lang::Kind::Extent: return static_cast<double>(checked_.extents[node.id]);
      default: break;
    }
    const bool multiplies = node.op == Op::Multiply;
    double size = multiplies ? 1 : 0;
    for (const lang::Expr& operand : node.operands) {
      size = multiplies ? size * bound(operand) : size + bound(operand);
    }
    for (const int index : node.indices) {
      const auto extent = static_cast<double>(checked_.extents[index]);
      size = multiplies ? std::pow(size, extent) : size * (node.op == Op::Add ? extent : 1);
    }
    if (node.kind == lang::Kind::Select) {
      return size + static_cast<double>(checked_.extents[ranked_index(node)]);
    }
    if (node.op == Op::Power) {
      return std::pow(bound(node.operands[0]), bound(node.operands[1]));
    }
    if (is_comparison(node.op) || node.op == Op::Exp) {
      return 3;  // the random programs take exp of at most 1
    }
    // A remainder is below its divisor, and an unsigned difference may wrap to a huge one.
    const bool wraps = kind_of(node.dtype) == DTypeKind::Unsigned &&
                       (node.op == Op::Negate || node.op == Op::Subtract);
    return node.op == Op::Modulo ? bound(node.operands[1]) : (wraps ? INFINITY : size);
  }

  const lang::Checked& checked_;
  const std::vector<const Tensor*>& tensors_;
};

}  // namespace

bool is_exact(const lang::Checked& checked, const std::vector<const Tensor*>& tensors) {
  Bounder bounder(checked, tensors);
  for (const lang::Statement& statement : checked.statements) {
    bounder.bound(statement.body);
  }
  return bounder.is_exact;
}

}  // namespace fibril::testing
