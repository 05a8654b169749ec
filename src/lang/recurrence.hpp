// First-order linear recurrences: formulas that hold a `Previous`.

#pragma once

#include "lang/expr.hpp"

namespace fibril::lang {

bool holds_previous(const Expr& expr);

/// The first node at which `formula` is not linear in its previous value, or null.
Expr find_nonlinear(const Expr& formula);

/// The operands of a checked recurrence, from a linear formula that has one type all the way down
/// to its previous value.
std::vector<Expr> recurrence_operands(const Expr& formula);

/// For a checked recurrence whose factor is 1: the terms of which it is the running sum.
Expr terms_of_running_sum(const Node& recurrence);

}  // namespace fibril::lang
