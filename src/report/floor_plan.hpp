#pragma once

#include "fibril/chip.hpp"

namespace fibril::report {

/// One stage's tiles and routes on the whole array, with a key, as elements that the report's
/// style sheet completes.
std::string draw_floor_plan(const ChipReport& chip, const FloorPlan& plan);

}  // namespace fibril::report
