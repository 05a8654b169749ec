// Simulations and explorations for programs to read.

#include <fmt/core.h>

#include <array>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "fibril/report.hpp"
#include "report/estimates.hpp"
#include "report/load.hpp"
#include "report/text.hpp"

namespace fibril {
namespace {

using report::quote_json;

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

/// It reads back as the same double, or as null if it is not finite.
std::string number_to_json(double number) {
  return nlohmann::json(number).dump();
}

std::string shares_to_json(const std::vector<Share>& shares) {
  const auto member = [](const Share& share) {
    return fmt::format("{}:{}", quote_json(share.name), number_to_json(share.value));
  };
  return fmt::format("{{{}}}", join(shares, ",", member));
}

std::string tile_to_json(const PlacedTile& tile) {
  return fmt::format(R"({{"x":{},"y":{},"kind":{},"name":{},"copy":{},"busy":{}}})", tile.x, tile.y,
                     quote_json(tile.kind), quote_json(tile.name), tile.copy, tile.busy);
}

std::string track_to_json(const RoutedTrack& track) {
  return fmt::format(R"({{"x":{},"y":{},"to_x":{},"to_y":{},"number":{},"bits":{},)"
                     R"("is_registered":{},"tokens":{}}})",
                     track.x, track.y, track.to_x, track.to_y, track.number, track.bits,
                     track.is_registered, track.tokens);
}

std::string floor_plan_to_json(const FloorPlan& plan) {
  return fmt::format(
      R"({{"copies":{},"critical_picoseconds":{},"megahertz":{},"running_cycles":{},)"
      R"("tile_sizes":{},"launches":{},"skipped_launches":{},"buffer_tiles":{},)"
      R"("is_static":{},"unroll":{},"stored_words":{},"storing_cycles":{},)"
      R"("tiles":{},"tracks":{}}})",
      plan.copies, plan.critical_picoseconds, number_to_json(plan.megahertz), plan.running_cycles,
      object_of(plan.tile_sizes, std::identity{}), plan.launches,
      number_to_json(plan.skipped_launches), plan.buffer_tiles, plan.is_static,
      object_of(plan.unroll, std::identity{}), plan.stored_words, plan.storing_cycles,
      list_of(plan.tiles, tile_to_json), list_of(plan.tracks, track_to_json));
}

std::string stage_to_json(const Simulation& simulation, int number) {
  const StageReport& stage = simulation.stages[number];
  const std::optional<int> bottleneck = report::bottleneck_of(simulation, number);
  const FloorPlan* plan = report::floor_plan_of(simulation, number);
  return fmt::format(R"({{"formula":{},"order":{},"cycles":{},"bottleneck":{}{}}})",
                     quote_json(stage.formula), list_of(stage.order, quote_json), stage.cycles,
                     bottleneck ? std::to_string(*bottleneck) : "null",
                     plan != nullptr ? R"(,"floor_plan":)" + floor_plan_to_json(*plan) : "");
}

std::string members_of(const Estimates& estimates) {
  return fmt::format(R"("seconds":{},"energy_pj":{},"energy_delay":{},"area_um2":{})",
                     number_to_json(estimates.seconds), number_to_json(estimates.energy_pj),
                     number_to_json(estimates.energy_delay()), number_to_json(estimates.area_um2));
}

std::string members_of(const ChipReport& report) {
  return fmt::format(
      R"("chip":{{"name":{},"columns":{},"rows":{},"mem_period":{},"tracks":{}}},"tiles":{},)"
      R"("bitstream_bytes":{},"compile_seconds":{},"estimates":{{{},"time_breakdown":{},)"
      R"("energy_breakdown":{},"area_breakdown":{},"buffer_energy_pj":{},)"
      R"("ungated_buffer_energy_pj":{}}})",
      quote_json(report.chip), report.columns, report.rows, report.mem_period, report.tracks,
      object_of(report.tiles, std::identity{}), report.bitstream.size(),
      number_to_json(report.compile_seconds), members_of(report::estimates_of(report)),
      shares_to_json(report.time), shares_to_json(report.energy), shares_to_json(report.area),
      number_to_json(report.buffer_energy_pj), number_to_json(report.ungated_buffer_energy_pj));
}

/// A chip takes a value that is not JSON as a string.
std::string setting_to_json(const std::string& value) {
  return nlohmann::json::accept(value) ? nlohmann::json::parse(value).dump() : quote_json(value);
}

std::string candidate_to_json(const Candidate& candidate) {
  constexpr std::array kOutcomes{"finished", "abandoned", "refused"};
  const bool ran = candidate.outcome != Candidate::Outcome::Refused;
  return fmt::format(
      R"({{"order":{},"fuse":{},"outcome":"{}","cycles":{},"stages":{},"blocks":{},"note":{},)"
      R"("settings":{},"estimates":{}}})",
      list_of(candidate.order, quote_json),
      candidate.fuse ? fmt::format("{}", *candidate.fuse) : "null",
      kOutcomes[static_cast<std::size_t>(candidate.outcome)],
      ran ? std::to_string(candidate.cycles) : "null", candidate.stages, candidate.blocks,
      quote_json(candidate.note), object_of(candidate.settings, setting_to_json),
      candidate.estimates ? "{" + members_of(*candidate.estimates) + "}" : "null");
}

}  // namespace

std::string to_dot(const Simulation& simulation) {
  return join(simulation.stages, "\n", [](const StageReport& stage) { return stage.dot; });
}

std::string to_json(const Simulation& simulation) {
  std::vector<std::string> stages;
  stages.reserve(simulation.stages.size());
  for (int stage = 0; stage < std::ssize(simulation.stages); ++stage) {
    stages.push_back(stage_to_json(simulation, stage));
  }
  return fmt::format(
      R"({{"outputs":{},"cycles":{},"bottleneck":{},"formats":{},"primitives":{},)"
      R"("notices":{},{}"stages":[{}],"blocks":{}}})",
      list_of(simulation.names, quote_json), simulation.cycles,
      quote_json(describe_bottleneck(simulation)), object_of(simulation.formats, quote_json),
      object_of(simulation.primitives, std::identity{}), list_of(simulation.notices, quote_json),
      simulation.chip ? members_of(*simulation.chip) + "," : "", join(stages, ","),
      list_of(simulation.blocks, block_to_json));
}

std::string to_json(const Exploration& exploration) {
  return fmt::format(R"({{"candidates":{},"tried":{},"complete":{},"notices":{}}})",
                     list_of(exploration.candidates, candidate_to_json), exploration.tried,
                     exploration.complete, list_of(exploration.notices, quote_json));
}

}  // namespace fibril
