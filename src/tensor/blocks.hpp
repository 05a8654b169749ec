// Dense blocks in sparse matrices.

#pragma once

#include <array>
#include <optional>

#include "fibril/tensor.hpp"

namespace fibril {

/// A block's size along each mode.
using BlockSides = std::array<std::int64_t, 2>;

Format blocked_format(const BlockSides& sides);

BlockSides sides_of(const Format& blocked);

/// A BSR matrix as CSR, with every entry of every block stored.
Tensor blocks_to_rows(const Tensor& matrix);

/// The largest blocks that a sample of a CSR or CSC matrix nearly fills, if there are any.
std::optional<BlockSides> find_blocks(const Pattern& pattern);

/// `matrix` as BSR, unless its blocks would be too empty, or would give entries to a row or a
/// column that has none.
std::optional<Tensor> pack_blocks(const Tensor& matrix, const BlockSides& sides);

}  // namespace fibril
