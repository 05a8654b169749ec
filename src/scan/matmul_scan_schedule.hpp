// Which items MatMulScan multiplies by which matrix, round by round.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fibril::scan::matmul {

enum class Matrix : std::uint8_t {
  Lower,      ///< L_s, ones on and below the diagonal: a block becomes its prefix sums
  Broadcast,  ///< B_s, ones on the diagonal and in column 0: a block's head is added to the rest
};

/// Cuts `count` items, `stride` apart, into blocks of the radix, and multiplies each by `matrix`.
struct Step {
  Matrix matrix = Matrix::Lower;
  std::int64_t first = 0;
  std::int64_t stride = 1;
  std::int64_t count = 0;
  bool on_totals = false;  ///< the items are the segments' totals, not the vector's
  /// A total that heads every block, which then has room for one item fewer.
  std::optional<std::int64_t> carry;
};

struct Round {
  std::vector<Step> steps;         ///< none reads what another writes
  std::vector<std::int64_t> ends;  ///< items that are copied to the totals before the steps
};

using Schedule = std::vector<Round>;

/// Algorithm 1: 2k - 1 rounds, where k = ceil(log_radix(length)). Last blocks are padded.
Schedule padded_schedule(std::int64_t length, std::int64_t radix);

/// Corollary 1: Algorithm 1 on a segment for each unit of each digit of `length` in base `radix`,
/// and on their totals, and then a round that adds to each segment the sum of those before it.
Schedule decomposed_schedule(std::int64_t length, std::int64_t radix);

}  // namespace fibril::scan::matmul
