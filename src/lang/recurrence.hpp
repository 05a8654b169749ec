// First-order linear recurrences: formulas that hold a `Previous`.

#pragma once

#include "lang/expr.hpp"

namespace fibril::lang {

bool holds_previous(const Expr& expr);

/// The first node at which `formula` is not linear in its previous value, or null.
Expr find_nonlinear(const Expr& formula);

/// The factor and the term of a linear formula that has one type all the way down to its previous
/// value.
std::vector<Expr> factor_and_term(const Expr& formula);

}  // namespace fibril::lang
