// Finds the columns of a region that a condition makes needless, as a causal mask does in
// attention.

#pragma once

#include "plan/members.hpp"

namespace fibril::plan {

/// Whether `expr` asks if a float is, or is not, one of the infinities.
bool tests_for_infinity(const Expr& expr);

/// A `where` such that no result changes if all but one of the columns at which it is closed are
/// left out.
std::optional<Region::Mask> find_mask(const std::vector<Member>& members);

}  // namespace fibril::plan
