#pragma once

#include "tensor/repack.hpp"

namespace fibril {

/// A mirrored matrix has at least this many panels, for threads to share.
inline constexpr int kFewestPanels = 16;

/// A matrix with int32 indices in the levels of `levels/mirrored`. None unless that leaves out a
/// good part of its entries.
std::optional<RepackedRows> mirror_rows(const Tensor& matrix, std::int64_t longest_row);

}  // namespace fibril
