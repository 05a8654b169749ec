#pragma once

// Rewrites that cost more when all is dense, but can bring back sparsity that a formula hides.

#include "plan/draft.hpp"

namespace fibril::plan {

/// `expr` after these two rules, or `expr` itself where neither applies:
///
/// - A sum of products with one factor `sparse + dense` becomes a sum for each term.
/// - A min or max whose body's fill matters is split into the extreme of the other values and
///   their count, each of which may be scattered.
Expr expose_sparsity(Draft& draft, const Expr& expr);

}  // namespace fibril::plan
