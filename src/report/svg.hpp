#pragma once

#include "fibril/simulation.hpp"

namespace fibril::report {

/// A CSS colour, from pale at no load to orange at full load. Black text is legible on all.
std::string colour_of(double load);

/// One stage's graph, as an element that the report's style sheet completes.
std::string draw_stage(const Simulation& simulation, int stage);

}  // namespace fibril::report
