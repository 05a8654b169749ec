// Which rows share a tile, in a product whose first operand is read through windows.
//
// In a convolution, a row is a pixel of the result, and each element of the filter is one pair of
// the batch-reduce GEMM. Where a window hangs over an edge of the image, some elements meet only
// zeros. Rows that lack the same elements are put in one *row panel*, which is the rows of a tile,
// and its batch leaves those elements out.

#pragma once

#include "cpu/product/axes.hpp"

namespace fibril::cpu {

/// The subscripts that may leave their axes. Each is one field of `rows` plus that of `elements`.
struct Edges {
  Axes rows;
  Axes elements;
  std::vector<std::int64_t> origins;
  std::vector<std::int64_t> sizes;
};

struct Windows {
  /// Every row, in the order of the row panels. A panel of too few rows repeats its last.
  std::vector<std::int64_t> rows;
  std::vector<Window> row_panels;
  // Their batches, end to end: each pair's element, and a bit for each row that has that element.
  std::vector<std::int64_t> elements;
  std::vector<std::int64_t> masks;
  bool needs_masks = false;
};

/// Panels of `height` rows or one less. With `skips`, an element that no row of a panel has is left
/// out of its batch.
Windows list_windows(const Edges& edges, int height, bool skips);

}  // namespace fibril::cpu
