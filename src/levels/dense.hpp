#pragma once

// A dense level holds every coordinate, so it stores nothing and locates by arithmetic.

#include "levels/level.hpp"

namespace fibril::levels::dense {

inline ir::Value locate(const ir::Value& parent, const ir::Value& extent,
                        const ir::Value& coordinate) {
  return parent * extent + coordinate;
}

/// One unsigned comparison, under which a negative coordinate is huge.
inline ir::Value contains(const ir::Value& extent, const ir::Value& coordinate) {
  return ir::convert(coordinate, DType::UInt64) < ir::convert(extent, DType::UInt64);
}

/// The coordinates from `first` on, of which those outside the level are masked.
LaneCoordinates rising_from(const Reader& level, const Value& first, int lanes);

}  // namespace fibril::levels::dense
