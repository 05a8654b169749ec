#pragma once

#include "plan/result.hpp"

namespace fibril::plan {

/// One way to reach a goal in a single nest.
struct Candidate {
  std::vector<Conversion> copies;  ///< of operands, made first
  Nest nest;
  Storage result;
  double cycles = 0;  ///< of it all, with the result's conversion to the goal's format
};

/// The best nest for `goal` with the loops in `order`, which has all of its indices: with or
/// without transposed copies of the operands whose storage does not follow that order.
Candidate best_with_order(Draft& draft, const Goal& goal, const std::vector<int>& order);

}  // namespace fibril::plan
