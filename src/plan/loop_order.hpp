#pragma once

#include "plan/candidate.hpp"

namespace fibril::plan {

/// The goal's indices and all that it reduces.
std::vector<int> loops_of(const Goal& goal);

/// The cheapest single nest for `goal`, among the loop orders that the request allows. A few
/// loops are tried in every order, and more by moving one at a time from the operands' own orders.
Candidate best_nest(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
