#include "report/load.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fibril/report.hpp"
#include "report/estimates.hpp"
#include "report/text.hpp"

namespace fibril::report {
namespace {

/// Below this load, the busiest block explains less of the time than waiting does.
constexpr double kSaturated = 0.5;

/// On a chip, no block can work between launches.
std::int64_t working_cycles(const Simulation& simulation, int stage) {
  const FloorPlan* plan = floor_plan_of(simulation, stage);
  return plan != nullptr ? plan->running_cycles : simulation.stages[stage].cycles;
}

}  // namespace

const FloorPlan* floor_plan_of(const Simulation& simulation, int stage) {
  return simulation.chip ? &simulation.chip->stages.at(stage) : nullptr;
}

bool is_static(const Simulation& simulation, int stage) {
  const FloorPlan* plan = floor_plan_of(simulation, stage);
  return plan != nullptr && plan->is_static;
}

std::vector<int> blocks_of(const Simulation& simulation, int stage) {
  std::vector<int> places;
  for (int place = 0; place < std::ssize(simulation.blocks); ++place) {
    if (simulation.blocks[place].stage == stage) {
      places.push_back(place);
    }
  }
  return places;
}

double load_of(const Simulation& simulation, const BlockReport& block) {
  const std::int64_t cycles = std::max<std::int64_t>(working_cycles(simulation, block.stage), 1);
  return std::min(static_cast<double>(block.busy) / static_cast<double>(cycles), 1.0);
}

std::optional<int> bottleneck_of(const Simulation& simulation, int stage) {
  const std::vector<int> places = blocks_of(simulation, stage);
  if (places.empty()) {
    return std::nullopt;
  }
  return std::ranges::max(places, {}, [&](int place) { return simulation.blocks[place].busy; });
}

std::string describe_bottleneck(const Simulation& simulation, int stage) {
  const std::string where =
      simulation.stages.size() > 1 ? fmt::format(" of stage {}", stage + 1) : "";
  if (is_static(simulation, stage)) {
    const FloorPlan& plan = simulation.chip->stages.at(stage);
    return fmt::format("The schedule{} is static (unroll: {}). It stores {}.", where,
                       describe_unroll(plan), describe_rate(plan));
  }
  const std::optional<int> place = bottleneck_of(simulation, stage);
  if (!place) {
    return "There is no bottleneck, since there are no blocks.";
  }
  const BlockReport& block = simulation.blocks[*place];
  const double load = load_of(simulation, block);
  return fmt::format(
      "The bottleneck{} is {}, busy in {:.0f}% of {}{}.", where, block.name, 100 * load,
      count_of(working_cycles(simulation, stage), simulation.chip ? "running cycle" : "cycle"),
      load < kSaturated ? "; blocks mostly wait for each other" : "");
}

}  // namespace fibril::report

std::string fibril::describe_bottleneck(const Simulation& simulation) {
  const auto longest = std::ranges::max_element(simulation.stages, {}, &StageReport::cycles);
  return report::describe_bottleneck(simulation,
                                     static_cast<int>(longest - simulation.stages.begin()));
}
