// Finds the columns of a region that a condition makes needless, as a causal mask does in
// attention.

#pragma once

#include "plan/tiles.hpp"

namespace fibril::plan {

/// A `where` along some index, such that no result changes if a tile leaves out all but one of the
/// coordinates at which it is closed. If there is one, sets each member's `narrowed`.
std::optional<Region::Mask> find_mask(const Plan& plan, std::vector<TiledNest>& members,
                                      FunctionRef<bool(int)> is_kept);

}  // namespace fibril::plan
