#pragma once

// The parts of a simulation's page.

#include "fibril/simulation.hpp"

namespace fibril::report {

/// A CSS colour, from pale at no load to orange at full load. Black text is legible on all.
std::string colour_of(double load);

/// One stage's graph, as an element that the report's style sheet completes.
std::string draw_stage(const Simulation& simulation, int stage);

/// One stage's tiles and routes on the whole array, with a key, as elements that the report's
/// style sheet completes.
std::string draw_floor_plan(const ChipReport& chip, const FloorPlan& plan);

/// Rules for the style sheet that only a run on a chip needs.
std::string_view chip_style();

/// A chip's totals, and their breakdowns.
std::string present_estimates(const ChipReport& chip);

/// How one stage was tiled and clocked, and its floor plan.
std::string present_floor_plan(const ChipReport& chip, const FloorPlan& plan);

}  // namespace fibril::report
