#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/fail.hpp"

namespace fibril::sam {

/// The memory of one level, which a writer fills and a scanner reads.
struct LevelBuffer {
  bool is_dense = false;
  std::int64_t extent = 0;
  std::vector<std::int64_t> segments{0};
  std::vector<std::int64_t> coordinates;
  /// The positions that a reference can tell apart.
  std::int64_t most_positions = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] std::int64_t begin(std::int64_t fiber) const {
    // A wrong bitstream may give any number as a reference.
    return is_dense ? static_cast<std::int64_t>(static_cast<std::uint64_t>(fiber) * extent)
                    : segments[fiber];
  }
  [[nodiscard]] std::int64_t end(std::int64_t fiber) const {
    const std::int64_t position = begin(fiber + 1);
    if (position < 0 || position > most_positions) [[unlikely]] {
      fail(ErrorKind::Value, "fiber {} ends at position {}, and references reach only {}", fiber,
           position, most_positions);
    }
    return position;
  }

  /// In a fiber that starts at position `first`.
  [[nodiscard]] std::int64_t coordinate(std::int64_t first, std::int64_t position) const {
    return is_dense ? position - first : coordinates[position];
  }

  /// The first position of a fiber whose coordinate is not below `target`.
  [[nodiscard]] std::int64_t seek(std::int64_t first, std::int64_t last,
                                  std::int64_t target) const {
    if (is_dense) {
      return first + std::min(target, last - first);
    }
    return std::lower_bound(coordinates.begin() + first, coordinates.begin() + last, target) -
           coordinates.begin();
  }
};

}  // namespace fibril::sam
