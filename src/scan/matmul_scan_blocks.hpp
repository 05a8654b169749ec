// One step of MatMulScan: gather blocks into tiles, multiply, and scatter them back.

#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "base/arithmetic.hpp"
#include "scan/matmul_scan_parts.hpp"
#include "scan/matmul_scan_unit.hpp"

namespace fibril::scan::matmul {

/// A step's items, cut into blocks. Both matrices leave a block's *head* as it is, and change the
/// *tail* that follows it.
template <class Item>
struct Blocks {
  Matrix matrix;
  Item* items;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t radix;
  const Item* carry;  ///< heads every block, unless null

  /// How many of the items each block takes.
  [[nodiscard]] std::int64_t span() const { return carry ? radix - 1 : radix; }
  [[nodiscard]] std::int64_t size() const { return ceil_divide(count, span()); }
  [[nodiscard]] std::int64_t tail_start(std::int64_t block) const {
    return block * span() + (carry ? 0 : 1);
  }
  [[nodiscard]] std::int64_t tail_length(std::int64_t block) const {
    return std::min(radix - 1, count - tail_start(block));
  }
  [[nodiscard]] Item& operator[](std::int64_t at) const { return items[at * stride]; }
};

/// Multiplies some of a step's blocks in place, with tiles of its own.
///
/// A block wider than the unit is done in strips. Under L_s a strip is headed by the sum so far,
/// which stands for all the ones to its left, and under B_s by the block's own head.
template <class Item>
class BlockMultiplier {
 public:
  using Real = Parts<Item>::Real;

  BlockMultiplier(const Unit<Real>& unit, const Blocks<Item>& blocks)
      : unit_(unit), blocks_(blocks), width_(unit.width()) {}

  /// Returns the additions in the products of these blocks.
  std::int64_t multiply(std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += unit_.rows()) {
      const int rows = static_cast<int>(std::min<std::int64_t>(unit_.rows(), end - first));
      for (std::int64_t done = 0; done < blocks_.tail_length(first); done += width_ - 1) {
        multiply_strips(first, rows, done);
      }
    }
    return additions_;
  }

 private:
  using Values = Parts<Item>::Values;
  static constexpr std::size_t kParts = std::tuple_size_v<Values>;

  /// The part of a block's tail that one row of a tile holds.
  struct Strip {
    std::int64_t start;
    std::int64_t length;
  };

  [[nodiscard]] Strip strip_of(std::int64_t block, std::int64_t done) const {
    return {blocks_.tail_start(block) + done,
            std::clamp<std::int64_t>(blocks_.tail_length(block) - done, 0, width_ - 1)};
  }

  void multiply_strips(std::int64_t first, int rows, std::int64_t done) {
    for (int row = 0; row < rows; ++row) {
      gather(strip_of(first + row, done), done, row * width_);
    }
    for (std::size_t part = 0; part < kParts; ++part) {
      unit_.multiply(blocks_.matrix, inputs_[part], rows, products_[part]);
    }
    for (int row = 0; row < rows; ++row) {
      const Strip strip = strip_of(first + row, done);
      scatter(strip, row * width_);
      additions_ += additions_in(strip.length, done);
    }
  }

  /// Row r of L_s has r + 1 ones, and each row of B_s but the first has two.
  [[nodiscard]] std::int64_t additions_in(std::int64_t length, std::int64_t done) const {
    return blocks_.matrix == Matrix::Lower ? length * done + length * (length + 1) / 2 : length;
  }

  void gather(const Strip& strip, std::int64_t done, int start) {
    if (strip.length == 0) {
      return;
    }
    const std::int64_t head = strip.start - 1 - (blocks_.matrix == Matrix::Lower ? 0 : done);
    put(start, blocks_.carry ? *blocks_.carry : blocks_[head]);
    for (int at = 0; at < strip.length; ++at) {
      put(start + 1 + at, blocks_[strip.start + at]);
    }
    for (std::int64_t at = strip.length + 1; at < width_; ++at) {
      put(start + at, Item());
    }
  }

  void put(std::int64_t position, Item item) {
    const Values values = Parts<Item>::split(item);
    for (std::size_t part = 0; part < kParts; ++part) {
      inputs_[part][position] = values[part];
    }
  }

  void scatter(const Strip& strip, int start) const {
    for (int at = 0; at < strip.length; ++at) {
      Values values;
      for (std::size_t part = 0; part < kParts; ++part) {
        values[part] = products_[part][start + 1 + at];
      }
      blocks_[strip.start + at] = Parts<Item>::join(values);
    }
  }

  const Unit<Real>& unit_;
  Blocks<Item> blocks_;
  int width_;
  std::int64_t additions_ = 0;
  alignas(64) std::array<typename Unit<Real>::Tile, kParts> inputs_{};
  std::array<typename Unit<Real>::Tile, kParts> products_;
};

}  // namespace fibril::scan::matmul
