#pragma once

#include "plan/planner.hpp"
#include "sam/graph.hpp"

namespace fibril::sam {

struct Stage {
  std::string formula;
  std::vector<std::string> order;
  Graph graph;

  std::vector<int> indices;  ///< the program's indices that give its shape
};

/// The graphs for a plan's statements, in the order in which they run. An intermediate is read by
/// its name. Refuses a formula that has no dataflow form.
std::vector<Stage> lower(const lang::Program& program, plan::Statements statements,
                         const std::vector<std::string>& order, bool locates);

}  // namespace fibril::sam
