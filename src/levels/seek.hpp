#pragma once

// Finding a coordinate in the fiber of any level that iterates.

#include "levels/level.hpp"

namespace fibril::levels {

/// The coordinate at the start of `rest`, or one above every real coordinate if it is empty.
Value peek(const Reader& level, const Fiber& rest);

// Three ways to the first slot of `rest` whose coordinate is not below `target`.

/// One step at a time: for a fiber about as long as the list of targets.
Value step_to(const Reader& level, const Fiber& rest, const Value& target);
/// In doubling steps: for a much longer fiber.
Value gallop_to(const Reader& level, const Fiber& rest, const Value& target);
/// By halving: for targets in no order.
Value search(const Reader& level, const Fiber& rest, const Value& target);

/// Finds rising targets in a list by comparing each with a vector of 8 or 16 coordinates. `block`
/// is where that vector starts in a fiber that ends at `end`. It seldom moves, so one search need
/// not wait for the last. The target must fit in the coordinates' type.
Location locate_in_block(const Reader& level, const ir::Variable& block, const Value& end,
                         const Value& target, int lanes);

/// A zeroed int32 array over the level's extent, which locates in one load while it holds a fiber.
struct Table {
  Reader level;
  ir::Array offsets;  ///< 1 + the offset in the fiber
  Fiber fiber;

  void enter() const;
  void leave() const;
  [[nodiscard]] Location locate(const Value& coordinate) const;
};

}  // namespace fibril::levels
