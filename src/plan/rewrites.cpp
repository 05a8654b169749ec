#include "plan/rewrites.hpp"

#include <algorithm>
#include <cmath>

#include "plan/algebra.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;
using lang::make_call;
using lang::make_literal;

/// Each rewrite copies a formula, so only this many are made.
constexpr int kMostRewrites = 8;

bool is_sum(const Expr& expr) {
  return is_call(expr, Op::Add) || is_call(expr, Op::Subtract);
}

class Rewriter {
 public:
  explicit Rewriter(Draft& draft) : draft_(draft) {}

  Expr rewrite(const Expr& expr) {
    if (!expr->reduces || expr->can_fail || is_call(expr, Op::Pin)) {
      return expr;
    }
    Expr inner = map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
    if (inner->kind != Kind::Reduce || rewrites_ == kMostRewrites) {
      return inner;
    }
    return inner->op == Op::Add ? distribute(inner) : count_apart(inner);
  }

 private:
  /// A copy whose reductions have indices of their own.
  Expr copy(const Expr& expr, std::map<int, int> renamed = {}) {
    if (expr->kind == Kind::Index) {
      return renamed.contains(expr->id) ? lang::make_index(renamed[expr->id]) : expr;
    }
    lang::Node node = *expr;
    for (int& index : node.indices) {
      index = renamed[index] = draft_.copy_index(index);
    }
    for (Expr& operand : node.operands) {
      operand = copy(operand, renamed);
    }
    return make(std::move(node));
  }

  bool hides_sparsity(const Expr& expr) {
    const lang::Sparsity& whole = draft_.sparsity.of(expr);
    if (!is_sum(expr) || (whole.support.is_sparse() && whole.fill.is_zero())) {
      return false;
    }
    return std::ranges::any_of(expr->operands, [&](const Expr& term) {
      const lang::Sparsity& own = draft_.sparsity.of(term);
      return (own.support.is_sparse() && own.fill.is_zero()) || hides_sparsity(term);
    });
  }

  /// A product of two sums, such as a squared residual, is left alone: expanded, it would cancel.
  Expr distribute(const Expr& reduce) {
    std::vector<Expr> factors = flatten(reduce->operands[0], Op::Multiply);
    const auto sum = std::ranges::find_if(factors, is_sum);
    if (std::ranges::count_if(factors, is_sum) != 1 || !hides_sparsity(*sum)) {
      return reduce;
    }
    ++rewrites_;
    const Expr whole = std::move(*sum);
    std::vector<Expr> terms;
    for (const Expr& term : whole->operands) {
      *sum = term;
      const Expr part =
          copy(make_reduce(Op::Add, reduce->indices, make_product(Op::Multiply, factors)));
      terms.push_back(rewrite(merge_reductions(part)));
    }
    return make_call(whole->op, reduce->dtype, std::move(terms));
  }

  Expr count_apart(const Expr& reduce) {
    const Expr& body = reduce->operands[0];
    const lang::Sparsity& sparsity = draft_.sparsity.of(body);
    if (reduce->op == Op::Multiply || reduce->indices.size() != 1 ||
        draft_.sparsity.skips_fill(*reduce) || !sparsity.support.is_sparse() ||
        std::isnan(sparsity.fill.as_real()) || draft_.extent(reduce->indices[0]) == 0 ||
        body->reduces) {
      return reduce;
    }
    ++rewrites_;
    const DType dtype = reduce->dtype;
    const auto test = [](Op op, const Expr& a, const Expr& b) {
      return make_call(op, DType::Bool, {a, b});
    };
    const auto where = [&](const Expr& condition, const Expr& chosen, const Expr& otherwise) {
      return make_call(Op::Where, dtype, {condition, chosen, otherwise});
    };
    const Expr fill = make_literal(sparsity.fill);
    const Expr differs = test(Op::NotEqual, body, fill);
    const Expr identity = make_literal(identity_of(reduce->op, dtype));
    const Expr extreme =
        copy(make_reduce(reduce->op, reduce->indices, where(differs, body, identity)));
    const Expr count =
        copy(make_reduce(Op::Add, reduce->indices, make_cast(differs, DType::Int64)));
    // 1 where the count is the whole extent. As a quotient it is seen to be as sparse as the count.
    const Expr share =
        make_call(Op::Divide, DType::Float64,
                  {make_cast(count, DType::Float64),
                   make_cast(lang::make_extent(reduce->indices[0]), DType::Float64)});
    return make_call(reduce->op, dtype,
                     {extreme, where(test(Op::Equal, share, make_literal(1.0)), identity, fill)});
  }

  Draft& draft_;
  int rewrites_ = 0;
};

}  // namespace

Expr expose_sparsity(Draft& draft, const Expr& expr) {
  return Rewriter(draft).rewrite(expr);
}

}  // namespace fibril::plan
