// Layouts of a CSR or CSC matrix that loops run faster than its own.

#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// A repacked copy takes at most this many times the bytes of its matrix.
inline constexpr double kMostRepackedGrowth = 1.5;

inline constexpr int kMostRepackedLanes = 16;

struct RepackedRows {
  Tensor matrix;
  /// Rows that it holds as empty, since they would leave the other lanes idle.
  std::vector<std::int64_t> long_rows;
  int lanes = 1;  ///< the rows of a slice or group
};

struct RepackOptions {
  int lanes = 1;  ///< the rows of a slice; with 1, slices gain nothing
  std::int64_t longest_row = 0;
  bool has_windows = false;  ///< whether the processor can shuffle two vectors as one
  bool may_share = false;    ///< whether rows with the same columns should be grouped
};

/// The matrix in the levels of `levels/shared` or `levels/windowed` if that pads little, and else
/// of `levels/sliced`, with 16-bit columns where they fit. float64 values become float32 where that
/// is exact. Each row keeps the order of its entries. None if it would be too large, or mostly long
/// rows.
std::optional<RepackedRows> repack_rows(const Tensor& matrix, const RepackOptions& options);

}  // namespace fibril
