#pragma once

// Slices, transposes and joins of sparse tensors.

#include "fibril/tensor.hpp"

namespace fibril {

/// The coordinates `start + n * step` of one mode, for n below `count`. They lie inside the mode.
struct ModeRange {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

/// A copy of the first `limit` stored entries that lie in the ranges, numbered along them. Only
/// fibers that cross the ranges are visited. `modes` gives the source of each mode of the result,
/// or -1 for a new one of size 1.
FIBRIL_API Tensor select(const Tensor& sparse, std::span<const ModeRange> ranges,
                         std::span<const int> modes, const Format& format, std::int64_t limit);

/// The same storage, in which mode `modes[n]` is called n. It is not for COO or BSR, whose modes
/// have one order.
FIBRIL_API Tensor rename_modes(const Tensor& sparse, std::span<const int> modes);

/// CSR or CSC matrices of one format, type and fill, one after another along `mode`.
FIBRIL_API Tensor join_matrices(std::span<const Tensor> parts, int mode);

}  // namespace fibril
