// The figures of a run on the chip.

#pragma once

#include "fibril/simulation.hpp"
#include "onyx/machine/machine.hpp"

namespace fibril::onyx {

/// The work on one filling of the global buffer.
struct Batch {
  std::int64_t filled_bytes = 0;
  std::int64_t emptied_bytes = 0;
  std::int64_t launch_cycles = 0;  ///< of the processor
  std::int64_t merged_entries = 0;
  LaunchResult array;  ///< summed
};

/// Lets the host's time pass on `machine`. Adds the next stage's time, energy and floor plan to
/// `simulation`, and returns its counts.
Activity report_stage(const Chip& chip, std::span<const Entry> entries,
                      const std::vector<Batch>& batches,
                      std::span<const std::pair<Site, std::string>> names, AnyMachine& machine,
                      Simulation& simulation);

}  // namespace fibril::onyx
