// Entries that are listed at the same coordinates.

#pragma once

#include "base/function_ref.hpp"
#include "fibril/duplicates.hpp"

namespace fibril {

struct Merge {
  Duplicates rule = Duplicates::Sum;
  bool overflows = false;  ///< whether a sum that its type does not hold is taken as it is cast
};

/// The one value for the `count` values from `first` on. Floats are summed in float64, in their
/// order. `coordinates` is called only for a refusal.
Scalar combine_values(Merge merge, DType dtype, const void* first, std::int64_t count,
                      FunctionRef<Shape()> coordinates);

/// `Tensor::from_compressed`, with a rule for duplicates. Nobody else has the arrays, unless they
/// are `borrowed`.
Tensor combine_compressed(const CompressedArrays& arrays, Duplicates rule, bool borrowed = false);

/// Does what `Tensor::from_compressed` left undone for a pattern that `is_unchecked`.
Tensor check_coordinates(const Tensor& unchecked);

}  // namespace fibril
