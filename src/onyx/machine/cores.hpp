// The cores that src/sam has no primitive for. Their ports are those of `Mode`. Their errors do not
// name them: the machine does that.

#pragma once

#include "onyx/chip/activity.hpp"
#include "onyx/machine/circuit.hpp"
#include "onyx/machine/machine.hpp"
#include "sam/primitives.hpp"
#include "sam/schedule.hpp"

namespace fibril::onyx {

using sam::BlockPointer;
using sam::make_relay;  // which a fork is too
using sam::Token;
using Step = sam::Activity;

/// What the cores of one machine share. It must outlive them.
struct Context {
  const Chip& chip;
  const sam::Schedule& clock;
  Activity& counts;
  Checks checks;
  std::map<Site, sam::LevelBuffer> dense_levels;  ///< whose extents a launch may set

  // Of the group that runs.
  std::int64_t started_at = 0;  ///< by the clock
  int unfinished_stores = 0;
  // The cycles that its MEMs took to load, and its writers to see the ends of their streams.
  std::int64_t loaded_at = 0;
  std::int64_t written_at = 0;

  /// The cycle of the launch.
  [[nodiscard]] std::int64_t now() const { return clock.cycle() - started_at; }
};

/// A payload is a `Shadow`.
inline Word word_of(const Token& token) {
  return static_cast<Word>(token.payload);
}

/// Any core but a DMA. Refuses one that the chip does not have.
BlockPointer make_core(Context& context, const Node& node);

/// `node` says which inputs are connected.
BlockPointer make_alu(Context& context, const Node& node);
sam::Adder make_adder(Context& context, const Node& node);

BlockPointer make_level_scanner(Context& context);
BlockPointer make_value_reader(Context& context);
BlockPointer make_rom(Context& context, const std::vector<Word>& words);

/// After its blocks it sends a Done token, by which the store DMA knows their end.
BlockPointer make_writer(Context& context, bool is_level);

}  // namespace fibril::onyx
