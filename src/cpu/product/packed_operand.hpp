// The second operand of a windowed product, packed whole: once if it is a constant.

#pragma once

#include <deque>

#include "cpu/product/panels.hpp"

namespace fibril::cpu {

/// The summed indices, k, in two groups. The inner group steps through neighbours in `a`, and is
/// the depth of the microkernel's loop. Each value of the outer group is one pair of the
/// batch-reduce GEMM. In a convolution, those are the channels and the filter's elements.
/// The two fields of every axis are its strides in `a` and in `b`.
struct DepthAxes {
  Axes outer;
  /// In `b`, the inner group may not step as one axis. It is then `segment`, repeated over these.
  Axes segments;
  Axis segment;
  /// The values of the inner group that one sweep takes: all, unless it is a single segment.
  std::int64_t block_depth = 1;

  [[nodiscard]] std::int64_t inner() const { return volume_of(segments) * segment.extent; }
  [[nodiscard]] std::int64_t blocks() const { return ceil_divide(inner(), block_depth); }
  [[nodiscard]] std::int64_t depth_of(std::int64_t k_block) const {
    return std::min(block_depth, inner() - k_block * block_depth);
  }
};

/// The packed copy is indexed [item of the batch][block of k][panel][pair][k][column]. That does
/// not depend on how the panels are grouped in blocks, so one copy serves any rows and threads.
class PackedOperand {
 public:
  /// Some neighbouring panels.
  struct Block {
    Sweep sweep;  ///< with its columns and panels
    std::int64_t first_panel;
    std::int64_t offset;  ///< bytes from the first panel of its block of k
    std::int64_t bytes;
  };

  /// `items` are the offsets of the batch's items in `b`, which is read as `method` says.
  PackedOperand(const brgemm::Method& method, Columns columns, DepthAxes depth,
                std::vector<std::int64_t> items, std::int64_t blocks);
  PackedOperand(const PackedOperand&) = delete;
  PackedOperand& operator=(const PackedOperand&) = delete;
  ~PackedOperand() = default;

  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }

  /// The same for two of these only if they pack a tensor into the same bytes.
  [[nodiscard]] std::string signature() const;

  /// `b` is where every index is 0.
  [[nodiscard]] Tensor pack(const std::byte* b) const;

  /// Bytes from the start of the packed copy.
  [[nodiscard]] std::int64_t place_of(std::int64_t item, std::int64_t k_block,
                                      std::int64_t block) const;

 private:
  brgemm::Method method_;
  Columns columns_;
  DepthAxes depth_;
  std::vector<std::int64_t> items_;
  std::vector<std::int64_t> segments_;  // the offset in `b` of each segment of each pair
  std::int64_t k_block_bytes_ = 0;
  Arena arena_;
  std::deque<PanelBlock> panels_;
  std::vector<Block> blocks_;
};

}  // namespace fibril::cpu
