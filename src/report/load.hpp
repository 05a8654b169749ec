#pragma once

// How hard each block worked, and which one held its stage back.

#include "fibril/simulation.hpp"

namespace fibril::report {

/// Null unless the run was on a chip.
const FloorPlan* floor_plan_of(const Simulation& simulation, int stage);

/// Whether the stage has a static schedule, and so no graph of blocks.
bool is_static(const Simulation& simulation, int stage);

/// The places in `simulation.blocks` of one stage's blocks.
std::vector<int> blocks_of(const Simulation& simulation, int stage);

/// The share of its stage's cycles in which `block` was busy. On a chip, only those of launches
/// count.
double load_of(const Simulation& simulation, const BlockReport& block);

/// The place of the stage's busiest block, if it has any. Of equals it is the first, which sets
/// the pace of those that it feeds.
std::optional<int> bottleneck_of(const Simulation& simulation, int stage);

std::string describe_bottleneck(const Simulation& simulation, int stage);

}  // namespace fibril::report
