#pragma once

#include "plan/cursors.hpp"
#include "plan/draft.hpp"

namespace fibril::plan {

/// What the planner expects of one cursor at some depth of a nest.
struct CursorEstimate {
  int depth = 0;          ///< levels descended
  double present = 1;     ///< the chance that it is at a stored entry
  int loop = -1;          ///< the index whose loop last moved it
  double fibers = 1;      ///< how often it has moved, in all
  bool by_other = false;  ///< whether another fiber chose its coordinate, which favours long fibers
};

/// The inside of one loop, after its guard.
struct Frame {
  int index = -1;  ///< none outside all loops
  IndexSet bound;
  double count = 1;  ///< how often it is reached, in all
  std::vector<CursorEstimate> cursors;
  bool is_sparse = false;  ///< whether its coordinates come from fibers
  int vector_index = -1;   ///< this loop or one around it, if vectorised
  double vectors = 1;      ///< how many a step of that loop holds
  double tiles = 1;        ///< how many steps it has
  double lanes = 1;        ///< of the nest's widest numbers in one of its vectors
};

struct Coiteration {
  Loop loop;
  Frame inside;
  double cycles = 0;
};

/// Chooses the drivers of the loop over `index` and how every other fiber follows them. The loop
/// may pass over the coordinates at which `condition` fails.
Coiteration choose_coiteration(const Draft& draft, const std::vector<Cursor>& cursors,
                               const Condition& condition, int index, const Frame& outside);

/// The frame outside all loops.
Frame outermost_frame(const Draft& draft, const std::vector<Cursor>& cursors);

}  // namespace fibril::plan
