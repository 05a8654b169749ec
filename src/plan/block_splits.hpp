#pragma once

#include "plan/contraction.hpp"

namespace fibril::plan {

/// A route that reads BSR operands in place: each of their indices is split into one for the block
/// and one within it, and the blocks are then two dense levels like any others. The result is
/// dense, in row-major order. None if the goal has no such operands, or cannot be split.
std::optional<Route> route_through_blocks(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
