#pragma once

// MatMulScan of radix 16 on 256 items, in one warp's registers.

#include "cuda/warp.hpp"

namespace fibril::cuda {

inline constexpr int kSquareItems = 256;

/// A lane's share of a row-major 16 x 16 matrix. Half h holds the four items from 128 h + 4 lane,
/// which is both one coalesced load and, up to the order of k, an operand of `mma`.
template <class T>
using Square = std::array<Quad<T>, 2>;

/// The constant matrices, permuted so that no item ever has to change lanes.
template <class Split>
struct Triangles {
  using Narrow = typename Split::Narrow;

  FIBRIL_DEVICE explicit Triangles(int lane) : ones(Split::ones_where({true, true, true, true})) {
    const int group = lane / 4;
    const int member = lane % 4;
    FIBRIL_UNROLL
    for (int half = 0; half < 2; ++half) {
      // A product gives a lane two columns: two products give it the four that it came with.
      const int last = group / 2 * 4 + 2 * half + group % 2 - 4 * member;
      within[half] = Split::ones_where({0 <= last, 1 <= last, 2 <= last, 3 <= last});
      // A lane gets the totals of rows 2 member + {0, 1, 8, 9}.
      const int row = group + 8 * half - 2 * member;
      above[half] = Split::ones_where({0 < row, 1 < row, 8 < row, 9 < row});
    }
  }

  Narrow ones;
  std::array<Narrow, 2> within;  ///< on the right, sums a row up to each item
  std::array<Narrow, 2> above;   ///< on the left, sums the rows before each row
};

/// Replaces the items by their inclusive prefix sums.
template <class Split, class Thread>
FIBRIL_DEVICE void scan_square(Thread& thread, const Triangles<Split>& triangles,
                               Square<typename Split::Item>& items) {
  using Item = typename Split::Item;
  const auto upper = Split::split(items[0]);
  const auto lower = Split::split(items[1]);

  // Up: the prefix sums of each row, and its total.
  std::array<Quad<Item>, 2> prefixes{};
  std::array<Quad<Item>, 2> totals{};
  FIBRIL_UNROLL
  for (int part = 0; part < Split::kParts; ++part) {
    Split::add_product(thread, part, upper[part], lower[part], triangles.within[0], prefixes[0]);
    Split::add_product(thread, part, upper[part], lower[part], triangles.within[1], prefixes[1]);
    Split::add_product(thread, part, triangles.ones, triangles.ones, upper[part], totals[0]);
    Split::add_product(thread, part, triangles.ones, triangles.ones, lower[part], totals[1]);
  }

  // Down: all columns hold the totals, so one product both scans and broadcasts them.
  const auto column = Split::split({totals[0][0], totals[0][1], totals[1][0], totals[1][1]});
  Quad<Item> offsets{};
  FIBRIL_UNROLL
  for (int part = 0; part < Split::kParts; ++part) {
    Split::add_product(thread, part, triangles.above[0], triangles.above[1], column[part], offsets);
  }

  FIBRIL_UNROLL
  for (int half = 0; half < 2; ++half) {
    FIBRIL_UNROLL
    for (int place = 0; place < 4; ++place) {
      items[half][place] = offsets[2 * half] + prefixes[place / 2][2 * half + place % 2];
    }
  }
}

}  // namespace fibril::cuda
