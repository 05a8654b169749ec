#pragma once

#include <cstdint>
#include <vector>

#include "fibril/tensor.hpp"

namespace fibril {

/// A rounded count, within a quarter of `count`. Counts in one bucket share a plan, and a plan sees
/// nothing finer, so it does not depend on which of them came first. 0 to 3 are exact, and no
/// bucket straddles a power of two.
std::int64_t bucket_of(std::int64_t count);

/// No count is more than this many times its bucket.
inline constexpr double kMostOverBucket = 1.2;

struct LevelStatistics {
  /// Stored coordinates per fiber, bucketed.
  double fanout = 1;
  /// The mean length of the fiber that holds an entry, over the mean length of a fiber: 1 when
  /// all are alike, and tens for a power law. A power of two, from a sample.
  double skew = 1;
  /// Whether most fibers are as long as the one before, so that a processor foresees their ends.
  /// From the same sample.
  bool is_steady = false;
  /// Whether most coordinates are far from all of those just before them, as in a graph and
  /// unlike a mesh. From a sample.
  bool jumps = false;
};

/// One per level, in time that does not grow with the tensor. BSR has those of its entries as CSR.
std::vector<LevelStatistics> statistics_of(const Pattern& pattern);

/// The `skew` and `is_steady` of one level, which read only its bounds.
LevelStatistics sample_lengths(const Pattern& pattern, int depth);

/// By set of modes, as bits: how many times likelier two entries are to agree in those modes than
/// if they were spread evenly. A power of four, from a sample. Empty if all would be 1, and for a
/// small tensor or one of a high rank.
std::vector<double> crowding_of(const Pattern& pattern);

/// Whether it is a CSR or CSC matrix with a fair share of its entries, and some in every row and
/// column. An empty line would cancel what its sum is multiplied by, as a line of zeros does not.
bool is_pruned(const Pattern& pattern);

/// Whether it is square, in the format `dia`, and stores its main diagonal alone.
bool is_diagonal(const Pattern& pattern);

/// The mode of a dense tensor along which its items are neighbours, or -1.
int unit_stride_mode(const Pattern& pattern);

}  // namespace fibril
