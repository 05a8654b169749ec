#pragma once

// A compressed level lists the sorted coordinates of one fiber after another.

#include "levels/level.hpp"

namespace fibril::levels {

/// Assembles a list. Each fiber's length goes where its start belongs, so a scan completes it.
struct Appender {
  ir::Array bounds;
  ir::Array coordinates;
  ir::Variable entries;
  bool writes;  ///< or only counts

  /// The position that the next coordinate gets.
  [[nodiscard]] Value size() const { return entries.get(); }
  void append(const Value& coordinate) const;
  void reserve(const Value& count) const { entries.add(count); }
  void set_length(const Value& parent, const Value& length) const;
  /// Adds one to a fiber's length, which starts at zero.
  void lengthen(const Value& parent) const { set_length(parent, bounds[parent] + 1); }
};

/// Whether a coordinate among a run of `lanes` slots lies outside the level, or is not below the
/// next one of its fiber, of which `left` remain. With `reads_spare_lanes`, the slots past the
/// fiber's end exist, as does one more, and are tested for their range.
Value has_misplaced(const Reader& level, const Value& first, int lanes, const Value& left,
                    bool reads_spare_lanes);

}  // namespace fibril::levels
