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

/// A view of a BSR matrix whose blocks divide its shape, in format dsdd.
Tensor split_into_blocks(const Tensor& matrix);

/// The reverse.
Tensor join_blocks(const Tensor& split);

struct FoundBlocks {
  BlockSides sides;
  /// By mode: whether their padding would give entries to a row or a column that has none.
  std::array<bool, 2> pad_empty_lines{};
};

/// The largest blocks that a CSR or CSC matrix nearly fills, if there are any. It takes little
/// time unless a sample has some.
std::optional<FoundBlocks> find_blocks(const Pattern& pattern);

}  // namespace fibril
