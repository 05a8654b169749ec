// The model of delay.
//
// A track's register sits at its start: after the multiplexer that drives it, and before its wire.
// A path starts at a core or a register, and ends at the next register or at the FIFO of a core's
// input. It costs the core's delay, if it starts at one, and a hop for each wire. So a core whose
// first track is registered has the whole cycle to itself.

#include <algorithm>
#include <limits>

#include "onyx/layout/layout.hpp"
#include "onyx/layout/pipeline.hpp"

namespace fibril::onyx {
namespace {

constexpr double kPicosecondsPerMicrosecond = 1e6;

/// From its FIFOs or its SRAM to the start of its tile's tracks.
int core_picoseconds(const Chip& chip, Mode mode) {
  switch (tile_for(mode)) {
    case TileKind::Pe: return chip.timing.pe_picoseconds;
    case TileKind::Mem: return chip.timing.mem_picoseconds;
    default: return chip.timing.buffer_picoseconds;
  }
}

/// No register shortens a core or a single hop, so none is spent on beating those.
double reachable_period(const Chip& chip, const Netlist& netlist) {
  int slowest = chip.timing.hop_picoseconds;
  for (const Cell& cell : netlist.cells) {
    slowest = std::max(slowest, core_picoseconds(chip, cell.core.mode));
  }
  return std::max<double>(slowest, kPicosecondsPerMicrosecond / chip.timing.megahertz);
}

/// When a signal reaches the far end of `last`, in picoseconds after the clock's edge. `times`
/// keeps that of each track.
std::int64_t arrival_at(const Chip& chip, const Configuration& configuration, const Track& last,
                        std::map<Track, std::int64_t>& times) {
  std::vector<std::int64_t*> path;
  std::int64_t time = 0;
  for (std::optional<Track> track = last; track;) {
    const auto driver = configuration.drivers.find(*track);
    if (driver == configuration.drivers.end() || !exists(chip, *track)) {
      break;
    }
    // A track of this very path is known too, with the time 0, which cuts a loop.
    const auto [known, is_new] = times.try_emplace(*track, 0);
    if (!is_new) {
      time = known->second;
      break;
    }
    path.push_back(&known->second);
    if (driver->second.is_registered) {
      break;
    }
    if (!driver->second.side) {
      const auto core = configuration.cores.find(track->from);
      time = core == configuration.cores.end() ? 0 : core_picoseconds(chip, core->second.mode);
      break;
    }
    track = feeder(chip, *track, *driver->second.side);
  }
  std::ranges::reverse(path);
  for (std::int64_t* arrival : path) {
    time += chip.timing.hop_picoseconds;
    *arrival = time;
  }
  return time;
}

}  // namespace

void meet_timing(const Chip& chip, const Netlist& netlist, std::span<Route> routes) {
  const double period = reachable_period(chip, netlist);
  const double wire = chip.timing.hop_picoseconds;
  for (std::size_t net = 0; net < routes.size(); ++net) {
    const Core& source = netlist.cells[netlist.nets[net].source.cell].core;
    std::vector<double> arrivals;
    for (Route::Hop& hop : routes[net].hops) {
      const double start =
          hop.parent == Route::kSource ? core_picoseconds(chip, source.mode) : arrivals[hop.parent];
      hop.is_registered = hop.is_registered || start + wire > period;
      arrivals.push_back(hop.is_registered ? wire : start + wire);
    }
  }
}

CriticalPath analyse_timing(const Chip& chip, const Configuration& configuration) {
  std::int64_t longest = 0;
  for (const auto& [site, core] : configuration.cores) {
    longest = std::max<std::int64_t>(longest, core_picoseconds(chip, core.mode));
  }
  std::map<Track, std::int64_t> times;
  for (const auto& [track, driver] : configuration.drivers) {
    longest = std::max(longest, arrival_at(chip, configuration, track, times));
  }
  if (longest == 0) {
    return {0, chip.timing.megahertz};
  }
  return {
      static_cast<int>(std::min<std::int64_t>(longest, std::numeric_limits<int>::max())),
      std::min(chip.timing.megahertz, kPicosecondsPerMicrosecond / static_cast<double>(longest))};
}

}  // namespace fibril::onyx
