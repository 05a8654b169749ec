#include "plan/rewrites.hpp"

#include <algorithm>

#include "plan/algebra.hpp"

namespace fibril::plan {
namespace {

/// Each rewrite copies a formula, so only this many are made.
constexpr int kMostRewrites = 8;

bool is_sum(const Expr& expr) {
  return is_call(expr, Op::Add) || is_call(expr, Op::Subtract);
}

bool hides_sparsity(Draft& draft, const Expr& expr) {
  const lang::Sparsity& whole = draft.sparsity.of(expr);
  if (!is_sum(expr) || (whole.support.is_sparse() && whole.fill.is_zero())) {
    return false;
  }
  return std::ranges::any_of(expr->operands, [&](const Expr& term) {
    const lang::Sparsity& own = draft.sparsity.of(term);
    return (own.support.is_sparse() && own.fill.is_zero()) || hides_sparsity(draft, term);
  });
}

/// A product of two sums, such as a squared residual, is left alone: expanded, it would cancel.
Expr distribute(Draft& draft, const Expr& reduce, int& budget) {
  if (!is_reduce(reduce, Op::Add)) {
    return reduce;
  }
  std::vector<Expr> factors = flatten(reduce->operands[0], Op::Multiply);
  const auto sum = std::ranges::find_if(factors, is_sum);
  if (std::ranges::count_if(factors, is_sum) != 1 || !hides_sparsity(draft, *sum) || --budget < 0) {
    return reduce;
  }
  const Expr whole = std::move(*sum);
  std::vector<Expr> terms;
  for (const Expr& term : whole->operands) {
    *sum = term;
    const Expr part = make_reduce(Op::Add, reduce->indices, make_product(Op::Multiply, factors));
    terms.push_back(distribute(draft, merge_reductions(with_new_indices(draft, part)), budget));
  }
  return lang::make_call(whole->op, reduce->dtype, std::move(terms));
}

/// sum(k, D(i,k) * B(k,j)) is D(i,i) * B(i,j).
Expr without_diagonal_sums(Draft& draft, const Expr& reduce) {
  if (!is_reduce(reduce, Op::Add) || reduce->operands[0]->dtype != reduce->dtype) {
    return reduce;
  }
  for (const Expr& factor : flatten(reduce->operands[0], Op::Multiply)) {
    const Expr& read = is_call(factor, Op::Cast) ? factor->operands[0] : factor;
    if (read->kind != lang::Kind::Access || !draft.plan.tensors[read->id].is_diagonal ||
        !draft.plan.types[read->id].fill.is_zero() || read->free.items().size() != 2 ||
        read->fits != std::vector{lang::Fit::Exact, lang::Fit::Exact}) {
      continue;
    }
    for (const int mode : {1, 0}) {
      const int summed = read->operands[mode]->id;
      if (std::vector<int> rest = reduce->indices; std::erase(rest, summed) > 0) {
        const Expr body =
            with_new_indices(draft, reduce->operands[0], {{summed, read->operands[1 - mode]->id}});
        return rest.empty() ? body : without_diagonal_sums(draft, make_reduce(Op::Add, rest, body));
      }
    }
  }
  return reduce;
}

}  // namespace

Expr with_new_indices(Draft& draft, const Expr& expr, std::map<int, int> renamed) {
  if (expr->kind == lang::Kind::Index) {
    return renamed.contains(expr->id) ? lang::make_index(renamed[expr->id]) : expr;
  }
  lang::Node node = *expr;
  for (int& index : node.indices) {
    index = renamed[index] = draft.copy_index(index);
  }
  for (Expr& operand : node.operands) {
    operand = with_new_indices(draft, operand, renamed);
  }
  return make(std::move(node));
}

Expr rewrite_reductions(const Expr& expr, FunctionRef<Expr(const Expr&)> change) {
  int changes = 0;
  const auto descend = [&](const auto& self, const Expr& node) -> Expr {
    if (!node->reduces || node->kind == lang::Kind::Access || is_call(node, Op::Pin) ||
        (is_call(node, Op::Where) && node->id == lang::kNearlyAlways)) {
      return node;
    }
    Expr inner = map_operands(node, [&](const Expr& operand) { return self(self, operand); });
    if (inner->kind != lang::Kind::Reduce || inner->can_fail || changes == kMostRewrites) {
      return inner;
    }
    Expr changed = change(inner);
    changes += changed == inner ? 0 : 1;
    return changed;
  };
  return descend(descend, expr);
}

Expr scale_by_diagonals(Draft& draft, const Expr& expr, StorePiece /*store*/) {
  return rewrite_reductions(
      expr, [&](const Expr& reduce) { return without_diagonal_sums(draft, reduce); });
}

Expr distribute_sums(Draft& draft, const Expr& expr, StorePiece /*store*/) {
  int budget = kMostRewrites;
  return rewrite_reductions(expr,
                            [&](const Expr& reduce) { return distribute(draft, reduce, budget); });
}

}  // namespace fibril::plan
