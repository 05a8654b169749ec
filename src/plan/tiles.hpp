// Plans the members of a region for one tile.

#pragma once

#include "plan/draft.hpp"
#include "plan/members.hpp"

namespace fibril::plan {

struct Tiling {
  /// Each with the whole index, the length and the role. A reduced one comes last.
  std::vector<Region::Axis> axes;
  int rows = -1;           ///< the axis along which a window's operands are read again, if any
  bool has_lanes = false;  ///< whether vectors run along it in all tensors that have columns
  std::optional<Region::Mask> mask;
};

/// Appends the region to the plan's steps, after any work that is the same for all tiles.
/// `is_kept` says which results are needed whole.
void add_region(Draft& draft, const Phases& phases, Tiling tiling, FunctionRef<bool(int)> is_kept);

}  // namespace fibril::plan
