#pragma once

// A sliced matrix runs several rows at once, one per vector lane, so that short rows cost no
// mispredicted branches. Rows are sorted by length within windows and cut into slices of `lanes`.
// Step t of a slice holds entry t of each of its rows, and shorter rows are padded.
//
//   level 0, permuted:  coordinates = the row in each lane;   bounds = its length
//   level 1, sliced:    bounds = where each slice starts;     coordinates = columns
//
// The last slice repeats its last row, so that every lane is a real row and none needs a mask.

#include <optional>

#include "fibril/tensor.hpp"
#include "levels/level.hpp"

namespace fibril::levels::sliced {

/// A CSR or CSC matrix in slices, with 16-bit columns where they fit and float64 values as
/// float32 where that is exact. None if a few long rows would make it mostly padding.
std::optional<Tensor> pack(const Tensor& matrix, int lanes);

/// Calls `step(position, mask)` for each step of a slice. The mask is off in the padding.
/// Returns the mask of the rows that have entries.
ir::Value iterate(ir::Builder& builder, const Arrays& rows, const Arrays& entries,
                  const ir::Value& slice, int lanes, FunctionRef<void(ir::Value, ir::Value)> step);

}  // namespace fibril::levels::sliced
