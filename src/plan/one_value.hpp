// Every read of a statement sees the same bits. A statement that is written out in several readers
// is therefore pinned: the planner may not regroup it, and its loops have one order and one width.

#pragma once

#include "plan/plan.hpp"

namespace fibril::plan {

inline bool is_pinned_reduction(const Expr& expr) {
  return is_call(expr, Op::Pin) && expr->reduces;
}

/// Whether `expr` holds a reduction of floats whose rounding the planner may change.
bool has_free_reduction(const Expr& expr);

/// Calls `see` with each read in `expr`, and whether it does nothing but feed a sum. Such a read
/// may be regrouped.
void visit_reads(const Expr& expr, FunctionRef<void(const lang::Node&, bool feeds_sum)> see);

/// The indices that pinned reductions in `expr` run over.
IndexSet pinned_indices(const Expr& expr);

/// Those of them whose loops run in vectors. That depends on the pinned reduction alone, so that
/// it is the same in each copy.
IndexSet pinned_vector_indices(const Plan& plan, const Expr& expr);

}  // namespace fibril::plan
