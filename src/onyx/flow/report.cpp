#include "onyx/flow/report.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "onyx/chip/costs.hpp"
#include "onyx/layout/layout.hpp"

namespace fibril::onyx {
namespace {

/// Where the time of a stage goes.
struct Timeline {
  /// In cycles of the array. The names and their order are always the same.
  std::vector<Share> parts;
  std::int64_t processor_cycles = 0;
};

/// With two banks, the host empties the last batch and fills the next while the array works on
/// one, and the processor merges while it is not launching.
Timeline make_timeline(const Chip& chip, double megahertz, std::int64_t entries,
                       std::int64_t configuration_cycles, const std::vector<Batch>& batches) {
  const Chip::Processor& processor = chip.processor;
  const auto on_processor = [&](std::int64_t cycles) {
    return static_cast<double>(cycles) * megahertz / processor.megahertz;
  };
  const auto moving = [&](std::int64_t bytes) {
    return on_processor(ceil_divide(bytes, processor.bytes_per_cycle));
  };
  double transfers = 0;
  double merging = 0;
  Batch all;
  const Batch none;
  const auto batch_at = [&](std::ptrdiff_t number) -> const Batch& {
    return number >= 0 && number < std::ssize(batches) ? batches[number] : none;
  };
  for (std::ptrdiff_t number = -1; number <= std::ssize(batches); ++number) {
    const Batch& batch = batch_at(number);
    const double overlap = chip.buffer.banks > 1 ? 1 : 0;
    const double array = overlap * static_cast<double>(batch.array.cycles);
    const double moved =
        moving(batch_at(number - 1).emptied_bytes + batch_at(number + 1).filled_bytes);
    transfers += std::max(moved - array - overlap * on_processor(batch.launch_cycles), 0.0);
    merging += std::max(
        on_processor(batch_at(number - 1).merged_entries * processor.merge_cycles) - array, 0.0);
    all.launch_cycles += batch.launch_cycles;
    all.merged_entries += batch.merged_entries;
    all.array.cycles += batch.array.cycles;
    all.array.loading += batch.array.loading;
    all.array.draining += batch.array.draining;
  }
  const double configuring = on_processor(processor.reconfiguration_cycles) +
                             moving(entries * static_cast<std::int64_t>(sizeof(Entry)));
  const LaunchResult& array = all.array;
  return {{{"configuration", std::ceil(configuring) + static_cast<double>(configuration_cycles)},
           {"host transfers", std::ceil(transfers)},
           {"launches", std::ceil(on_processor(all.launch_cycles))},
           {"loading MEMs", static_cast<double>(array.loading)},
           {"computing", static_cast<double>(array.cycles - array.loading - array.draining)},
           {"draining MEMs", static_cast<double>(array.draining)},
           {"merging", std::ceil(merging)}},
          processor.reconfiguration_cycles + all.launch_cycles +
              all.merged_entries * processor.merge_cycles};
}

/// Returns the total that it added.
double add_shares(std::vector<Share>& totals, const std::vector<Share>& shares, double scale) {
  totals.resize(shares.size());
  double added = 0;
  for (std::size_t part = 0; part < shares.size(); ++part) {
    totals[part] = {shares[part].name, totals[part].value + shares[part].value * scale};
    added += shares[part].value * scale;
  }
  return added;
}

void draw(const Chip& chip, const Configuration& configuration, std::map<Site, std::string> names,
          Activity& activity, FloorPlan& plan) {
  for (const auto& [site, core] : configuration.cores) {
    const char* in_array = kind_at(chip, site) == TileKind::Pe ? "pe" : "mem";
    plan.tiles.push_back({site.x, site.y, site.y == 0 ? "io" : in_array, names[site], core.group,
                          activity.tiles[site].busy});
  }
  for (const auto& [track, driver] : configuration.drivers) {
    plan.tracks.push_back({track.from.x, track.from.y, end_of(track).x, end_of(track).y,
                           track.number, track.network == Network::Word ? 17 : 1,
                           driver.is_registered, activity.tracks[track]});
  }
}

}  // namespace

Activity report_stage(const Chip& chip, std::span<const Entry> entries,
                      const std::vector<Batch>& batches,
                      std::span<const std::pair<Site, std::string>> names, AnyMachine& machine,
                      Simulation& simulation) {
  ChipReport& report = *simulation.chip;
  const Configuration configuration = decode(chip, entries);
  const CriticalPath path = analyse_timing(chip, configuration);
  const Timeline timeline = make_timeline(chip, path.megahertz, std::ssize(entries),
                                          machine.configuration_cycles(), batches);
  std::vector<Share> unused;
  const auto cycles = static_cast<std::int64_t>(add_shares(unused, timeline.parts, 1));
  const std::int64_t running = machine.activity().cycles - machine.configuration_cycles();
  machine.wait(cycles - running - machine.configuration_cycles());
  Activity activity = machine.activity();
  activity.processor_cycles = timeline.processor_cycles;

  simulation.cycles += simulation.stages[report.stages.size()].cycles = cycles;
  report.seconds += add_shares(report.time, timeline.parts, 1e-6 / path.megahertz);
  report.energy_pj += add_shares(report.energy, energy_of(chip, activity, path.megahertz), 1);
  report.buffer_energy_pj += buffer_energy_of(chip, activity, true);
  report.ungated_buffer_energy_pj += buffer_energy_of(chip, activity, false);
  FloorPlan& plan = report.stages.emplace_back(FloorPlan{.critical_picoseconds = path.picoseconds,
                                                         .megahertz = path.megahertz,
                                                         .running_cycles = running,
                                                         .buffer_tiles = std::ssize(batches)});
  draw(chip, configuration, {names.begin(), names.end()}, activity, plan);
  for (auto& [kind, most] : report.tiles) {
    most =
        std::max(most, static_cast<int>(std::ranges::count(plan.tiles, kind, &PlacedTile::kind)));
  }
  return activity;
}

}  // namespace fibril::onyx
