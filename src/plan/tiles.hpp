// Rewrites the steps of a region, so that they compute one tile.

#pragma once

#include "plan/plan.hpp"

namespace fibril::plan {

/// The mode of `access` whose subscript is `index` itself, or -1.
int mode_of(const lang::Node& access, int index);

/// Whether `nest` can run on any range of `index`, given its operands' parts there and the state of
/// its recurrence.
bool is_separable(const Plan& plan, const Nest& nest, int index);

/// A nest, and the indices of its result that run along each axis of its region.
struct TiledNest {
  Nest nest;
  std::vector<int> indices;
  std::optional<IndexSet> narrowed;  ///< those along one more axis, if the region has a mask

  /// By axis, the mode of `access` that is cut there, or -1.
  [[nodiscard]] std::vector<int> modes_of(const lang::Node& access) const;
  [[nodiscard]] std::vector<int> result_modes() const;
};

/// Adds the tiles' indices and tensors to `plan`. `lengths` go by axis, and `is_kept` says which
/// results are needed whole.
Region make_region(Plan& plan, std::vector<TiledNest> members, const std::vector<double>& lengths,
                   std::optional<Region::Mask> mask, FunctionRef<bool(int)> is_kept);

}  // namespace fibril::plan
