// An affine scatter of dense terms, as a read through a window: c(i+j) = a(i) * b(j) is the sum
// over i of a(i) * b(k-i), where k-i is inside b. Vectors can then run along the result.

#include <algorithm>

#include "lang/extents.hpp"
#include "plan/algebra.hpp"
#include "plan/rewrites.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;
using lang::make_call;

/// The longest of `indices` that is a term of the sum `subscript`, and occurs nowhere else in it.
Expr shifting_term(const Draft& draft, const Expr& subscript, const IndexSet& indices) {
  const std::vector<Expr> terms = flatten(subscript, Op::Add);
  Expr longest;
  for (const Expr& term : terms) {
    const auto uses = [&](const Expr& other) { return other->free.contains(term->id); };
    if (term->kind == Kind::Index && indices.contains(term->id) &&
        std::ranges::count_if(terms, uses) == 1 &&
        (!longest || draft.extent(term->id) > draft.extent(longest->id))) {
      longest = term;
    }
  }
  return longest;
}

/// `expr` with `value` for an index. The reads that depend on it may then leave their tensors.
Expr read_at(const Expr& expr, int index, const Expr& value) {
  const Expr padded = transform(expr, [&](const Expr& node) {
    lang::Node own = *node;
    for (std::size_t mode = 0; own.kind == Kind::Access && mode < own.fits.size(); ++mode) {
      own.fits[mode] = own.operands[mode]->free.contains(index) ? Fit::Padded : own.fits[mode];
    }
    return own.fits == node->fits ? node : make(std::move(own));
  });
  return substitute(padded, {{index, value}});
}

Expr as_window(Draft& draft, const Expr& reduce) {
  const Expr& term = reduce->operands[0];
  const auto is_unfit = [&](const Expr& node) {
    return node->kind == Kind::Access ? draft.plan.types[node->id].sparse : node->scans;
  };
  if (!is_call(term, Op::Where) || has_node(term, is_unfit)) {
    return reduce;
  }
  std::vector<Expr> tests = flatten(term->operands[0], Op::And);
  Expr value = term->operands[1];
  IndexSet reduced(reduce->indices);
  for (Expr& test : tests) {
    if (!is_call(test, Op::Equal) || !is_call(test->operands[0], Op::Inside)) {
      continue;
    }
    const Expr subscript = test->operands[0]->operands[0];
    const Expr own = shifting_term(draft, subscript, reduced);
    const auto uses = [&](const Expr& other) { return other->free.contains(own->id); };
    if (!own || std::ranges::count_if(tests, uses) > 1) {
      continue;
    }
    const Expr zero = lang::make_literal(std::int64_t{0});
    const Expr place = make_call(Op::Subtract, DType::Int64,
                                 {test->operands[1], substitute(subscript, {{own->id, zero}})});
    value = read_at(value, own->id, place);
    test = make_call(Op::And, DType::Bool,
                     {make_call(Op::GreaterEqual, DType::Bool, {place, zero}),
                      make_call(Op::Less, DType::Bool, {place, lang::make_extent(own->id)})});
    reduced = reduced - own->free;
  }
  if (value == term->operands[1] && reduced == IndexSet(reduce->indices)) {
    return reduce;
  }
  return make_reduce(
      reduce->op, reduced.items(),
      make_call(Op::Where, term->dtype, {make_product(Op::And, tests), value, term->operands[2]}));
}

}  // namespace

std::optional<Goal> as_reshape(Draft& draft, const Goal& goal) {
  if (goal.expr->kind != Kind::Reduce || !is_call(goal.expr->operands[0], Op::Where)) {
    return std::nullopt;
  }
  const lang::Node& term = *goal.expr->operands[0];
  Goal apart{term.operands[1], goal.indices, std::nullopt, goal.is_output};
  std::vector<int> joined;
  for (const Expr& test : flatten(term.operands[0], Op::And)) {
    if (!is_call(test, Op::Equal) || !is_call(test->operands[0], Op::Inside) ||
        test->operands[0]->fits != std::vector{Fit::Exact} ||
        test->operands[1]->kind != Kind::Index ||
        std::ranges::count(apart.indices, test->operands[1]->id) == 0) {
      return std::nullopt;
    }
    const std::vector<int> parts = lang::indices_in_order(test->operands[0]->operands[0]);
    const auto place = apart.indices.erase(std::ranges::find(apart.indices, test->operands[1]->id));
    apart.indices.insert(place, parts.begin(), parts.end());
    joined.insert(joined.end(), parts.begin(), parts.end());
  }
  const bool is_sparse = has_node(apart.expr, [&](const Expr& node) {
    return node->kind == Kind::Access && draft.plan.types[node->id].sparse;
  });
  if (is_sparse || !std::ranges::is_permutation(joined, goal.expr->indices) ||
      !apart.expr->free.is_subset_of(IndexSet(apart.indices)) ||
      std::ssize(apart.indices) > kMaxRank) {
    return std::nullopt;
  }
  apart.format = Format::row_major(static_cast<int>(apart.indices.size()));
  return apart;
}

Expr read_through_windows(Draft& draft, const Expr& expr, StorePiece /*store*/) {
  return rewrite_reductions(expr, [&](const Expr& reduce) { return as_window(draft, reduce); });
}

}  // namespace fibril::plan
