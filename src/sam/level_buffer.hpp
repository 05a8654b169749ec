#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fibril::sam {

/// The memory of one level, which a writer fills and a scanner reads.
struct LevelBuffer {
  bool is_dense = false;
  std::int64_t extent = 0;
  std::vector<std::int64_t> segments{0};
  std::vector<std::int64_t> coordinates;

  [[nodiscard]] std::int64_t begin(std::int64_t fiber) const {
    return is_dense ? fiber * extent : segments[fiber];
  }
  [[nodiscard]] std::int64_t end(std::int64_t fiber) const { return begin(fiber + 1); }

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
