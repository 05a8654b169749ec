#pragma once

#include "plan/contraction.hpp"

namespace fibril::plan {

/// Adds the steps of argmin, argmax, argtopk or topk to `route`, and returns a read of their
/// result. Its modes follow `order` as far as they can.
Expr store_selection(Draft& draft, const Expr& select, const std::vector<int>& order, Route& route);

/// A route to `goal` without the entries that equal `fill`.
Route pruned_route(Draft& draft, const Goal& goal, const Scalar& fill);

}  // namespace fibril::plan
