#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fibril/export.hpp"

namespace fibril {

/// How one level of a fibertree stores its coordinates.
enum class LevelKind : std::uint8_t {
  Dense,       ///< every coordinate; nothing is stored
  Compressed,  ///< sorted, distinct coordinates, with the bounds of each fiber
  Coordinate,  ///< one coordinate per entry: a level of COO
  Permuted,    ///< every coordinate, in a stored order; only in repacked copies
  Sliced,      ///< neighbouring fibers interleaved, a vector lane each; only in repacked copies
  Diagonal,    ///< whole diagonals of a matrix, each with its offset from the main one
  Windowed,    ///< sliced, with each step's coordinates close together; only in repacked copies
  Shared,      ///< groups of fibers with the same coordinates; only in repacked copies
  Mirrored,    ///< one of each two equal entries across the diagonal; only in repacked copies
};

struct LevelFormat {
  LevelKind kind = LevelKind::Dense;
  int mode = 0;
  /// A step of this level's coordinate is `scale` steps of the mode. Above 1 for a level of blocks.
  std::int64_t scale = 1;

  bool operator==(const LevelFormat&) const = default;
};

/// The levels of a fibertree, outermost first.
struct FIBRIL_API Format {
  std::vector<LevelFormat> levels;

  /// Reads a preset (`csr`, `bsr(4,4)`) or a level string (`ds:1,0`) for a tensor of rank `rank`.
  static Format parse(std::string_view text, int rank);

  /// Levels of one kind, with the modes in order.
  static Format uniform(LevelKind kind, int rank);

  /// Dense levels, with the modes in order.
  static Format row_major(std::size_t rank) {
    return uniform(LevelKind::Dense, static_cast<int>(rank));
  }

  [[nodiscard]] int depth() const { return static_cast<int>(levels.size()); }
  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] bool is_blocked() const;
  [[nodiscard]] bool has(LevelKind kind) const;

  /// The level string; `coo`, `dia` and `bsr(m,n)` keep their names.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Format&) const = default;
};

}  // namespace fibril
