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
    const bool fit_rows = !blocks_.carry && blocks_.radix == width_;
    const std::int64_t whole = fit_rows ? std::clamp(blocks_.count / width_, begin, end) : begin;
    for (std::int64_t first = begin; first < whole; first += unit_.rows()) {
      multiply_whole(first, rows_between(first, whole));
    }
    for (std::int64_t first = whole; first < end; first += unit_.rows()) {
      for (std::int64_t done = 0; done < blocks_.tail_length(first); done += width_ - 1) {
        multiply_strips(first, rows_between(first, end), done);
      }
    }
    return additions_;
  }

 private:
  using Tile = Unit<Real>::Tile;
  using Values = Parts<Item>::Values;
  static constexpr std::size_t kParts = std::tuple_size_v<Values>;

  /// The part of a block's tail that one row of a tile holds.
  struct Strip {
    std::int64_t start;
    std::int64_t length;
  };

  [[nodiscard]] int rows_between(std::int64_t first, std::int64_t end) const {
    return static_cast<int>(std::min<std::int64_t>(unit_.rows(), end - first));
  }

  [[nodiscard]] Strip strip_of(std::int64_t block, std::int64_t done) const {
    return {blocks_.tail_start(block) + done,
            std::clamp<std::int64_t>(blocks_.tail_length(block) - done, 0, width_ - 1)};
  }

  /// Blocks that fill their rows lie in the tile as they do in the step, so one copy moves them
  /// all.
  void multiply_whole(std::int64_t first, int rows) {
    gather(&blocks_[first * width_], rows * width_, 0);
    multiply_tiles(rows);
    scatter(&blocks_[first * width_], rows * width_, 0);
    additions_ += rows * additions_in(width_ - 1, 0);
  }

  void multiply_strips(std::int64_t first, int rows, std::int64_t done) {
    for (int row = 0; row < rows; ++row) {
      if (const Strip strip = strip_of(first + row, done); strip.length > 0) {
        gather_strip(strip, done, row * width_);
      }
    }
    multiply_tiles(rows);
    for (int row = 0; row < rows; ++row) {
      if (const Strip strip = strip_of(first + row, done); strip.length > 0) {
        scatter(&blocks_[strip.start], strip.length, row * width_ + 1);
        additions_ += additions_in(strip.length, done);
      }
    }
  }

  void multiply_tiles(int rows) {
    for (std::size_t part = 0; part < kParts; ++part) {
      unit_.multiply(blocks_.matrix, inputs_[part], rows, products_[part]);
    }
  }

  /// Row r of L_s has r + 1 ones, and each row of B_s but the first has two.
  [[nodiscard]] std::int64_t additions_in(std::int64_t length, std::int64_t done) const {
    return blocks_.matrix == Matrix::Lower ? length * done + length * (length + 1) / 2 : length;
  }

  void gather_strip(const Strip& strip, std::int64_t done, int position) {
    const std::int64_t head = strip.start - 1 - (blocks_.matrix == Matrix::Lower ? 0 : done);
    gather(blocks_.carry ? blocks_.carry : &blocks_[head], 1, position);
    gather(&blocks_[strip.start], strip.length, position + 1);
    for (Tile& tile : inputs_) {
      std::fill_n(tile.begin() + position + 1 + strip.length, width_ - 1 - strip.length, 0);
    }
  }

  void gather(const Item* items, std::int64_t count, int position) {
    const std::int64_t stride = blocks_.stride;
    for (std::int64_t at = 0; at < count; ++at) {
      const Values values = Parts<Item>::split(items[at * stride]);
      for (std::size_t part = 0; part < kParts; ++part) {
        inputs_[part][position + at] = values[part];
      }
    }
  }

  void scatter(Item* items, std::int64_t count, int position) const {
    const std::int64_t stride = blocks_.stride;
    for (std::int64_t at = 0; at < count; ++at) {
      Values values;
      for (std::size_t part = 0; part < kParts; ++part) {
        values[part] = products_[part][position + at];
      }
      items[at * stride] = Parts<Item>::join(values);
    }
  }

  const Unit<Real>& unit_;
  Blocks<Item> blocks_;
  int width_;
  std::int64_t additions_ = 0;
  alignas(64) std::array<Tile, kParts> inputs_{};
  std::array<Tile, kParts> products_;
};

}  // namespace fibril::scan::matmul
