#pragma once

// A compressed level holds sorted coordinates. It iterates in order, locates by search or through
// a table, and is assembled by appending.

#include "levels/level.hpp"

namespace fibril::levels::compressed {

/// The fiber under `parent`, which is empty unless the parent is `present`.
Fiber fiber(const Arrays& level, const ir::Value& parent, const ir::Value& present);

/// The coordinate at the start of `rest`, or one above every real coordinate if it is empty.
ir::Value peek(const Arrays& level, const Fiber& rest);

// Three ways to the first position of `rest` whose coordinate is not below `target`.

/// One step at a time: for a fiber about as long as the list of targets.
ir::Value step_to(ir::Builder& builder, const Arrays& level, const Fiber& rest,
                  const ir::Value& target);
/// In doubling steps: for a much longer fiber.
ir::Value gallop_to(ir::Builder& builder, const Arrays& level, const Fiber& rest,
                    const ir::Value& target);
/// By halving: for targets in no order.
ir::Value search(ir::Builder& builder, const Arrays& level, const Fiber& rest,
                 const ir::Value& target);

/// Finds rising targets by comparing each with a vector of 8 or 16 coordinates. `block` is where
/// that vector starts in a fiber that ends at `end`. It seldom moves, so one search need not wait
/// for the last. The target must fit in the coordinates' type.
Location locate_in_block(ir::Builder& builder, const Arrays& level, const ir::Variable& block,
                         const ir::Value& end, const ir::Value& target, int lanes);

/// A zeroed int32 array over the level's extent, which locates in one load while it holds a fiber.
class Table {
 public:
  Table(const Arrays& level, const ir::Value& memory, const Fiber& fiber)
      : level_(level), slots_{memory, DType::Int32}, fiber_(fiber) {}

  void enter(ir::Builder& builder) const;
  void leave(ir::Builder& builder) const;
  [[nodiscard]] Location locate(const ir::Value& coordinate) const;

 private:
  Arrays level_;
  ir::Array slots_;  // 1 + the offset in the fiber
  Fiber fiber_;
};

/// Assembles one level. Each fiber's length goes where its start belongs, so a scan completes it.
class Appender {
 public:
  /// With `writes` false it only counts.
  Appender(ir::Builder& builder, const Arrays& level, const ir::Value& first, bool writes)
      : level_(level), size_(builder.variable(first, "entries")), writes_(writes) {}

  /// The position that the next coordinate gets.
  [[nodiscard]] ir::Value size() const { return size_.get(); }
  void append(const ir::Value& coordinate) const;
  void reserve(const ir::Value& count) const { size_.add(count); }
  void set_length(const ir::Value& parent, const ir::Value& length) const;
  /// Adds one to a fiber's length, which starts at zero.
  void lengthen(const ir::Value& parent) const;

 private:
  Arrays level_;
  ir::Variable size_;
  bool writes_;
};

}  // namespace fibril::levels::compressed
