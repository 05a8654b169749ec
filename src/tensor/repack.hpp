// Layouts of a CSR or CSC matrix that loops run faster than its own.

#pragma once

#include "tensor/row_order.hpp"

namespace fibril {

/// A repacked copy takes at most this many times the bytes of its matrix.
inline constexpr double kMostRepackedGrowth = 1.5;

inline constexpr int kMostRepackedLanes = 16;

struct RepackedRows {
  Tensor matrix;
  /// Rows that it holds as empty, since they would leave the other lanes idle.
  std::vector<std::int64_t> long_rows;
  int lanes = 1;              ///< the rows of a slice, group or panel
  bool is_reordered = false;  ///< by `order_for_locality`
  /// Empty unless the columns have new numbers: the old one of each.
  IndexArray old_columns;
};

struct RepackOptions {
  int lanes = 1;  ///< the rows of a slice; with 1, slices gain nothing
  std::int64_t longest_row = 0;
  bool has_windows = false;  ///< whether the processor can shuffle two vectors as one
  int most_shared = 0;       ///< how many rows with the same columns may form a group
  /// Not 0 if terms may be added in any order, which a mirrored matrix needs.
  std::int64_t longest_mirrored_row = 0;
  std::int64_t bytes_to_mirror = 0;
  ColumnReads reads;
  bool may_renumber = false;  ///< whether columns may follow a new order of the rows
};

/// The matrix in the first of these levels that suits it: `levels/mirrored`, `levels/windowed`,
/// `levels/shared` and `levels/sliced`. Columns have 16 bits where they fit, and float64 values
/// become float32 where that is exact. But for the first, each row keeps the order of its entries.
/// None if it would be too large, or mostly long rows.
std::optional<RepackedRows> repack_rows(const Tensor& matrix, const RepackOptions& options);

}  // namespace fibril
