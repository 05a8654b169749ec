#pragma once

#include "base/op.hpp"

namespace fibril::plan {

/// What a target's loops pay, in estimated cycles. A level format scales those of its own fibers.
struct Costs {
  /// Of one operation on a vector of `lanes`.
  double (*call)(Op op, DType dtype, double lanes);
  double accumulate;
  double lane_reduction;

  // Memory.
  double next_value;     ///< a load or store beside the last one
  double cached_value;   ///< anywhere in a small tensor, or gathered along its rows
  double distant_value;  ///< in another row of a large tensor
  double small_bytes;    ///< the most that a small tensor has
  double prefill;
  double scatter;  ///< an addition that waits on memory
  double store_to_load;

  // Loops, and finding their coordinates.
  double dense_loop_start;
  double sparse_loop_start;
  double iteration;
  double tile_vectors;  ///< the vectors that one step of a vector loop is assumed to hold
  double merge_step;    ///< per fiber that is merged
  double follow_step;
  double block_compare;
  double search_start;
  double halving;
  double table_lookup;
  double table_entry;  ///< to fill and to clear
  double table_slot;   ///< to zero

  // Sparse results.
  double append;
  double list;  ///< to list a term, and to sort it in
  double dense_scatter;
  double dense_drain;
  double hash_scatter;
  double hash_drain;
  double drain_start;

  // Conversions, per entry.
  double dense_copy;
  double transpose;
  double sort;
  double unblock;  ///< from BSR to CSR
};

}  // namespace fibril::plan
