// Other ways to write a formula, in which its sparsity shows. The planner costs each of them.

#pragma once

#include <array>

#include "plan/result.hpp"

namespace fibril::plan {

/// Adds the steps that a rewritten formula needs before it.
struct StorePiece {
  /// Plans a piece of a formula as a tensor of its own, and returns a read of that.
  FunctionRef<Expr(const Expr&)> piece;
  /// Returns the tensor that holds another in a format.
  FunctionRef<int(int, const Format&)> copy;

  Expr operator()(const Expr& expr) const { return piece(expr); }
};

/// Distributes a sum over `sparse + dense`.
Expr distribute_sums(Draft& draft, const Expr& expr, StorePiece store);

/// Turns a product with a diagonal matrix into a scaling of rows or columns.
Expr scale_by_diagonals(Draft& draft, const Expr& expr, StorePiece store);

/// Reduces the stored entries, and counts the others, where those all give one value.
Expr count_unstored(Draft& draft, const Expr& expr, StorePiece store);

/// Sums as if nothing were stored, and corrects that at the stored entries. Where the two would
/// cancel, the sum is taken as it is written.
Expr correct_at_stored(Draft& draft, const Expr& expr, StorePiece store);

/// Multiplies by the zeros of a pruned constant too. Where that gives NaN, the sum is taken as it
/// is written.
Expr multiply_unstored(Draft& draft, const Expr& expr, StorePiece store);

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
  /// The power of the target's `gain_to_rewrite` that it must gain: most if it may round worse.
  double caution;
};

inline constexpr std::array<Rewrite, 8> kRewrites{{
    {distribute_sums, 1},
    {scale_by_diagonals, 0},
    {count_unstored, 0.5},
    {correct_at_stored, 0.5},
    {multiply_unstored, 0.2},
    {multiply_for_lookups, 0.5},
    {reduce_before_lookups, 0.5},
    {read_through_windows, 0.5},
}};

/// `expr` with `change` applied to its reductions, innermost first. Those that are pinned or may
/// fail stay, and so do all after the first few that change.
Expr rewrite_reductions(const Expr& expr, FunctionRef<Expr(const Expr&)> change);

/// A copy whose reductions have indices of their own.
Expr with_new_indices(Draft& draft, const Expr& expr, std::map<int, int> renamed = {});

}  // namespace fibril::plan
