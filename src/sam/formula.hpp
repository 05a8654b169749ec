// One formula as one graph.

#pragma once

#include "plan/plan.hpp"
#include "sam/graph.hpp"

namespace fibril::sam {

struct Formula {
  const plan::Plan& plan;
  const lang::Statement& statement;
  /// Its indices, outermost first. No sum inside an element-wise operation comes before an index
  /// that the operation has.
  std::vector<int> order;
  std::map<int, std::string> names;  ///< of those, each different
  bool locates = false;
};

Graph lower_formula(const Formula& formula);

}  // namespace fibril::sam
