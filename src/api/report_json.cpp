// Simulations and explorations for programs to read.

#include <fmt/core.h>

#include <array>

#include "api/report_load.hpp"
#include "api/report_text.hpp"
#include "base/text.hpp"
#include "fibril/report.hpp"

namespace fibril {
namespace {

using api::quote_json;

template <class Items, class Describe>
std::string list_of(const Items& items, const Describe& describe) {
  return fmt::format("[{}]", join(items, ",", describe));
}

template <class Map, class Describe>
std::string object_of(const Map& map, const Describe& describe) {
  const auto member = [&](const auto& item) {
    return fmt::format("{}:{}", quote_json(item.first), describe(item.second));
  };
  return fmt::format("{{{}}}", join(map, ",", member));
}

std::string stream_to_json(const StreamReport& stream) {
  return fmt::format(R"({{"source":{},"type":{}}})", stream.source, quote_json(stream.type));
}

std::string block_to_json(const BlockReport& block) {
  return fmt::format(R"({{"stage":{},"kind":{},"name":{},"tokens":{},"busy":{},"stalled":{},)"
                     R"("deepest_queue":{},"inputs":{}}})",
                     block.stage, quote_json(block.kind), quote_json(block.name), block.tokens,
                     block.busy, block.stalled, block.deepest_queue,
                     list_of(block.inputs, stream_to_json));
}

std::string stage_to_json(const StageReport& stage, std::optional<int> bottleneck) {
  return fmt::format(R"({{"formula":{},"order":{},"cycles":{},"bottleneck":{}}})",
                     quote_json(stage.formula), list_of(stage.order, quote_json), stage.cycles,
                     bottleneck ? std::to_string(*bottleneck) : "null");
}

std::string candidate_to_json(const Candidate& candidate) {
  constexpr std::array kOutcomes{"finished", "abandoned", "refused"};
  const bool ran = candidate.outcome != Candidate::Outcome::Refused;
  return fmt::format(
      R"({{"order":{},"fuse":{},"outcome":"{}","cycles":{},"stages":{},"blocks":{},"note":{}}})",
      list_of(candidate.order, quote_json),
      candidate.fuse ? fmt::format("{}", *candidate.fuse) : "null",
      kOutcomes[static_cast<std::size_t>(candidate.outcome)],
      ran ? std::to_string(candidate.cycles) : "null", candidate.stages, candidate.blocks,
      quote_json(candidate.note));
}

}  // namespace

std::string to_dot(const Simulation& simulation) {
  return join(simulation.stages, "\n", [](const StageReport& stage) { return stage.dot; });
}

std::string to_json(const Simulation& simulation) {
  std::vector<std::string> stages;
  stages.reserve(simulation.stages.size());
  for (int stage = 0; stage < std::ssize(simulation.stages); ++stage) {
    stages.push_back(
        stage_to_json(simulation.stages[stage], api::bottleneck_of(simulation, stage)));
  }
  return fmt::format(R"({{"outputs":{},"cycles":{},"bottleneck":{},"formats":{},"primitives":{},)"
                     R"("stages":[{}],"blocks":{}}})",
                     list_of(simulation.names, quote_json), simulation.cycles,
                     quote_json(describe_bottleneck(simulation)),
                     object_of(simulation.formats, quote_json),
                     object_of(simulation.primitives, [](int count) { return count; }),
                     join(stages, ","), list_of(simulation.blocks, block_to_json));
}

std::string to_json(const Exploration& exploration) {
  return fmt::format(R"({{"candidates":{},"tried":{},"complete":{}}})",
                     list_of(exploration.candidates, candidate_to_json), exploration.tried,
                     exploration.complete);
}

}  // namespace fibril
