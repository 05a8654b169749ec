// From a statement to a graph. The statements that it reads are computed in the same graph, each
// once for all reads that differ only by whole steps of the loops. That is what makes a stencil a
// stream with taps.

#pragma once

#include <set>

#include "onyx/dense/nest.hpp"

namespace fibril::onyx::dense {

struct Unfolded {
  Graph graph;           ///< pruned, and with basic operations
  Range range;           ///< of the result
  std::set<int> folded;  ///< the tensors whose values became constants or ROMs
  bool has_floats = false;
  Tracking tracking;  ///< of the result
};

/// Compiles the stage of a stored tensor, if it has none yet.
using Require = FunctionRef<void(int tensor)>;

Unfolded unfold(const Chip& chip, Tensors& tensors, int tensor, const Nest& nest, Require require);

/// For `list_nests`.
std::vector<int> find_periods(const Chip& chip, Tensors& tensors, int tensor, Require require);

}  // namespace fibril::onyx::dense
