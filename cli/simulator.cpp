#include "simulator.hpp"

#include <fmt/core.h>

#include "fibril/error.hpp"
#include "progress.hpp"

namespace fibril::cli {
namespace {

void refuse_simulator_flags(const Arguments& arguments) {
  for (const auto& [flag, given] : {std::pair{"--fifo-depth", arguments.fifo_depth.has_value()},
                                    {"--skip", arguments.skip},
                                    {"--locate", arguments.locate},
                                    {"--trace", arguments.trace.has_value()},
                                    {"--report", arguments.report.has_value()}}) {
    if (given) {
      throw UsageError(fmt::format("{} is for a simulation; add --target sam", flag));
    }
  }
}

/// Gives `action` its options, and watches it.
template <class Action>
auto watch(const Arguments& arguments, const Request& request, const Action& action) {
  if (!arguments.graph) {
    request.check_operands();
  }
  Progress progress;
  auto result = action(SimulationOptions{.program = request.options,
                                         .fifo_depth = arguments.fifo_depth,
                                         .skip = arguments.skip,
                                         .locate = arguments.locate,
                                         .trace = arguments.trace,
                                         .progress = std::ref(progress)});
  Progress::stop_if_interrupted();
  return result;
}

}  // namespace

bool uses_simulator(const Arguments& arguments, std::string_view implied_by) {
  const std::string target = arguments.target.value_or(implied_by.empty() ? "cpu" : "sam");
  if (target == "onyx") {
    throw Error(ErrorKind::Value, "--target onyx is not built yet; use cpu or sam");
  }
  if (target == "sam") {
    return true;
  }
  if (!implied_by.empty()) {
    throw UsageError(fmt::format("{} is for --target sam, not {}", implied_by, target));
  }
  refuse_simulator_flags(arguments);
  return false;
}

Simulation simulate_request(const Arguments& arguments, const Request& request,
                            const Operands& operands) {
  return watch(arguments, request, [&](const SimulationOptions& options) {
    return arguments.graph ? simulate_graph(*arguments.graph, operands, options)
                           : simulate(request.program, operands, options);
  });
}

Exploration explore_request(const Arguments& arguments, const Request& request,
                            const Operands& operands) {
  return watch(arguments, request, [&](const SimulationOptions& options) {
    return fibril::explore(request.program, operands, options);
  });
}

}  // namespace fibril::cli
