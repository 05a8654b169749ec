// Graphs in the format of the Custard compiler.

#pragma once

#include "fibril/kernel.hpp"
#include "sam/graph.hpp"

namespace fibril::sam {

struct Imported {
  Graph graph;
  Shape shape;  ///< of the result
  std::vector<std::string> order;
};

/// Checks the graph against its operands. Its droppers, coordinate holders and surplus reducers
/// are replaced by the droppers that its result needs.
Imported read_graph(std::string_view text, std::string_view file, const Operands& operands);

std::string write_graph(const Graph& graph);

}  // namespace fibril::sam
