#include "levels/dense.hpp"

#include <algorithm>

#include "levels/indices.hpp"

namespace fibril::levels {
namespace dense {
namespace {

Level pack(std::span<std::int64_t> positions, std::int64_t fibers, const IndexArray& keys,
           std::int64_t extent) {
  const std::int64_t count = saturating_multiply(fibers, extent);
  if (count == kMaxInt64) {
    fail(ErrorKind::Memory,
         "the dense levels of this format would hold over 2^63 entries; "
         "use a compressed format such as csf");
  }
  visit_indices(keys, [&](auto key) {
    for (std::size_t at = 0; at < positions.size(); ++at) {
      positions[at] = positions[at] * extent + key[at];
    }
  });
  return {extent, count};
}

}  // namespace

LaneCoordinates rising_from(const Reader& level, const Value& first, int lanes) {
  const Value ramp = level.builder->ramp(ir::kInt64.with_lanes(lanes));
  LaneCoordinates rising{{}, first, contains(level.extent, ramp + first)};
  for (int lane = 0; lane < lanes; ++lane) {
    rising.each.push_back(max(min(first + lane, level.extent - 1), 0));
  }
  return rising;
}

}  // namespace dense

extern constexpr Type kDense{
    .kind = LevelKind::Dense,
    .is_full = true,
    .pads = true,
    .pack = dense::pack,
    .seek =
        [](const Level& level, std::int64_t parent, std::int64_t coordinate) {
          return parent * level.extent + std::min(coordinate, level.extent);
        },
    .entry = [](const Level& level, std::int64_t parent,
                std::int64_t slot) { return Entry{slot - parent * level.extent, slot}; },
    .count_before = [](const Level& level, std::int64_t parent,
                       std::int64_t) { return parent * level.extent; },
    .locate =
        [](const Reader& level, const Value& coordinate) {
          return dense::locate(level.parent, level.extent, coordinate);
        },
    .rows = dense::rising_from,
};

}  // namespace fibril::levels
