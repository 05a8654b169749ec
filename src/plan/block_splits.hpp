#pragma once

#include "plan/contraction.hpp"

namespace fibril::plan {

/// The best route for a statement. BSR operands are read in place unless a copy as CSR is cheaper:
/// each of their indices is split into one for the block and one within it, and the blocks are then
/// two dense levels like any others. A sparse matrix that results is then BSR too.
Route route_with_blocks(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
