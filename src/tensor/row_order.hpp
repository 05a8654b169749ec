// An order of a matrix's rows in which those that read the same columns are close together.

#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// What a loop over the entries reads of its other operands.
struct ColumnReads {
  std::int64_t bytes_by_column = 0;
  std::int64_t cache_bytes = 0;
};

/// The rows of a square matrix, in clusters of neighbours in its graph. Empty unless those reads
/// would then miss the cache far less often. The level's indices are int32.
std::vector<std::int32_t> order_for_locality(const Level& entries, const ColumnReads& reads);

}  // namespace fibril
