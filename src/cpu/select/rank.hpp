#pragma once

#include "plan/plan.hpp"

namespace fibril::cpu {

/// Where the kept entries of some rows go, `count` for each row.
struct Kept {
  std::int64_t count = 1;
  std::byte* coordinates = nullptr;
  DType coordinate_type = DType::Int64;
  /// If there are values, each row's entries go in the order of their coordinates, and not of their
  /// ranks.
  std::byte* values = nullptr;

  /// If the source is one window of the rows: room for `count` of each row's best entries so far.
  std::byte* leaders = nullptr;
  std::int64_t seen = 0;  ///< the columns before it
  bool is_last = true;
};

inline constexpr std::size_t kLeaderBytes = 16;

/// Finds the best entries in each row of `source`, whose type has 32 or 64 bits. NaN beats all, and
/// the first of equals wins.
void rank_rows(const plan::Selection& selection, const Tensor& source, const Kept& kept);

}  // namespace fibril::cpu
