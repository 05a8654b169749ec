// The chip under a static schedule, cycle by cycle. Nothing waits: every core works in every cycle.
//
// A PE (`Mode::Alu`) has a register at each connected input (`Source::Delayed`), so its output in
// cycle t comes from what those took in cycle t - 1. A ROM gives in cycle t the word for the
// address of cycle t - 1, or 0 beyond its end. A track's register adds one cycle. A load link
// carries a word from the cycle in which its DMA fires until the next, and a store DMA takes the
// word on its link in the cycle in which it fires. Loops of cores are allowed.

#pragma once

#include "onyx/machine/machine.hpp"

namespace fibril::onyx {

/// A DMA, as the processor sets it. Its addresses are those of a `Region`.
struct Transfer {
  int tile = 0;
  Controller controller;
};

struct StaticLaunch {
  std::vector<Transfer> loads;
  std::vector<Transfer> stores;
};

struct StaticResult {
  std::int64_t cycles = 0;
  std::int64_t loading = 0;  ///< of those, the ones before the first word was stored
  std::int64_t stored = 0;   ///< words
};

class StaticMachine final : public AnyMachine {
 public:
  /// Without `checks` it moves bare words, which is several times faster.
  StaticMachine(const Chip& chip, std::span<const Entry> entries,
                const std::optional<Checks>& checks = std::nullopt);
  ~StaticMachine() override;

  /// Starts every controller at cycle 0, and runs until the last store. Memories keep what they
  /// held. Refuses a DMA beyond the chip's limits, a schedule that does not rise, and two accesses
  /// to an SRAM in one cycle.
  StaticResult run(const StaticLaunch& launch);

 private:
  void add_counts(Activity& activity) const override;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fibril::onyx
