// The frequent subgraphs that one PE could take the place of, and merging the best into the PE.

#pragma once

#include <span>

#include "fibril/mining.hpp"
#include "onyx/dense/graph.hpp"

namespace fibril::onyx::mine {

struct Frequent {
  Compound compound;
  int occurrences = 0;
  int independent = 0;  ///< the most of those that share no node
};

/// Those with `support` occurrences at least, with the most independent ones first. Each has three
/// inputs at most, one signed flag, and no inner result with a second user. A subgraph that is too
/// slow for a cycle is listed, and grows no further.
std::vector<Frequent> find_frequent(std::span<const dense::Graph> graphs, int support);

/// Those that the compiler covers the graphs with.
int count_pes(const Chip& chip, std::span<const dense::Graph> graphs);

/// Adds to the chip's compounds, in order, each subgraph that fits a cycle, saves a PE and keeps
/// the PE's growth within `budget` square micrometres. Returns what became of each.
std::vector<Subgraph> merge(Chip& chip, std::span<const dense::Graph> graphs,
                            std::span<const Frequent> ranked, double budget);

}  // namespace fibril::onyx::mine
