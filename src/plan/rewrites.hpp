// Other ways to write a formula, in which its sparsity shows. The planner costs each of them.

#pragma once

#include <array>

#include "plan/result.hpp"

namespace fibril::plan {

/// Plans a piece of a formula as a tensor of its own, and returns a read of that.
using StorePiece = FunctionRef<Expr(const Expr&)>;

/// Distributes a sum over `sparse + dense`.
Expr distribute_sums(Draft& draft, const Expr& expr, StorePiece store);

/// Reduces the stored entries, and counts the others, where those all give one value.
Expr count_unstored(Draft& draft, const Expr& expr, StorePiece store);

/// Sums as if nothing were stored, and corrects that at the stored entries. Where the two would
/// cancel, the sum is taken as it is written.
Expr correct_at_stored(Draft& draft, const Expr& expr, StorePiece store);

/// Turns lookups into compressed levels into products with matrices that select.
Expr multiply_for_lookups(Draft& draft, const Expr& expr, StorePiece store);

/// Computes a reduction once for each row of a table, and not for each lookup of that row.
Expr reduce_before_lookups(Draft& draft, const Expr& expr, StorePiece store);

/// Turns an affine scatter of dense terms into reads at shifted subscripts.
Expr read_through_windows(Draft& draft, const Expr& expr, StorePiece store);

/// A dense scatter whose subscripts only join indices, as the same values with those indices apart.
std::optional<Goal> as_reshape(Draft& draft, const Goal& goal);

struct Rewrite {
  /// Returns `expr` itself if there is nothing to rewrite.
  Expr (*apply)(Draft& draft, const Expr& expr, StorePiece store);
  bool may_cancel;  ///< whether it may round worse, and so must gain more
};

inline constexpr std::array<Rewrite, 6> kRewrites{{
    {distribute_sums, true},
    {count_unstored, false},
    {correct_at_stored, false},
    {multiply_for_lookups, false},
    {reduce_before_lookups, false},
    {read_through_windows, false},
}};

/// `expr` with `change` applied to its reductions, innermost first. Those that are pinned or may
/// fail stay, and so do all after the first few that change.
Expr rewrite_reductions(const Expr& expr, FunctionRef<Expr(const Expr&)> change);

/// A copy whose reductions have indices of their own.
Expr with_new_indices(Draft& draft, const Expr& expr, std::map<int, int> renamed = {});

}  // namespace fibril::plan
