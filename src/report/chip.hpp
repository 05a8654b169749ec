#pragma once

// The parts of the report's page that only a run on a chip has.

#include "fibril/chip.hpp"

namespace fibril::report {

/// Rules for the page's style sheet.
std::string_view chip_style();

/// The totals, and their breakdowns.
std::string present_estimates(const ChipReport& chip);

/// How one stage was tiled and clocked, and its floor plan.
std::string present_floor_plan(const ChipReport& chip, const FloorPlan& plan);

}  // namespace fibril::report
