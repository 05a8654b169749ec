#pragma once

// Rewrites that keep a formula's value, up to rounding.

#include <functional>

#include "plan/draft.hpp"

namespace fibril::plan {

/// The operation that distributes over the reduction `op`: `*` over sum, `+` over min and max,
/// `&` over any.
std::optional<Op> product_for(Op op, DType dtype);

/// `factors` joined by `op`, left to right.
Expr make_product(Op op, const std::vector<Expr>& factors);

/// Turns nested reductions and the products around them into one reduction of one product, so
/// that the way a formula was bracketed no longer matters. Each index must have one reduction.
Expr merge_reductions(const Expr& expr);

/// Gives `expr` its loops. `rank` orders all indices, outermost first. Unless the request is for
/// one unfactored nest, each factor leaves the reductions that it does not depend on, and products
/// under a reduction start with the factors that change least. Other products keep their order.
/// `is_reduced` says that `expr` itself is under one.
Expr arrange(Draft& draft, const Expr& expr, const std::map<int, int>& rank, bool is_reduced);

/// A piece of a formula that could be stored first, and the formula that then remains.
struct Split {
  Expr piece;
  std::function<Expr(const Expr& stored)> rest;
};

/// The pieces worth trying: inner reductions, the factors that share one reduced index, and
/// calls that would be computed again and again.
std::vector<Split> find_splits(Draft& draft, const Expr& expr);

/// Whether each value of an operand of `parent` is needed, so that computing it first brings no
/// failure that `parent` would have passed over.
bool needs_all_of(Draft& draft, const Expr& parent, const Expr& operand);

}  // namespace fibril::plan
