// The block lists of a product whose first operand is read through windows, as in a convolution.
//
// A *tap* is one pair of the batch. Where a window hangs over an edge of the operand, some taps
// read only zeros. Rows that lack the same taps are put in one strip, which leaves those taps out.

#pragma once

#include "cpu/product/axes.hpp"

namespace fibril::cpu {

/// The subscripts that may leave their axes. Each is one field of `rows` plus that of `taps`.
struct Edges {
  Axes rows;
  Axes taps;
  std::vector<std::int64_t> origins;
  std::vector<std::int64_t> sizes;
};

struct Windows {
  /// Every row, strip after strip. A strip of too few rows repeats its last.
  std::vector<std::int64_t> rows;
  std::vector<Window> strips;
  // The batches of the strips, end to end: each pair's tap, and a bit for each row that has it.
  std::vector<std::int64_t> taps;
  std::vector<std::int64_t> masks;
  bool needs_masks = false;
};

/// Strips of `height` rows or one less. With `skips`, a tap that no row of a strip has is left out.
Windows list_windows(const Edges& edges, int height, bool skips);

}  // namespace fibril::cpu
