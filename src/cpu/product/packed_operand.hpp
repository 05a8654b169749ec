// The second operand of a windowed product, packed whole: once if it is a constant.

#pragma once

#include <deque>

#include "cpu/product/panels.hpp"

namespace fibril::cpu {

/// The sum's indices. Each pair of a batch is one tap, and goes along the run.
struct Taps {
  Axes taps;  ///< its fields are the offsets in `a` and in `b`, as in the next two
  /// The run is neighbours in `a`. In `b` it is these pieces, each of which is one axis.
  Axes pieces;
  Axis piece;
  /// The values of the run that one sweep takes. Only a run of one piece is cut.
  std::int64_t chunk = 1;

  [[nodiscard]] std::int64_t run() const { return volume_of(pieces) * piece.extent; }
  [[nodiscard]] std::int64_t chunks() const { return ceil_divide(run(), chunk); }
  [[nodiscard]] std::int64_t depth_of(std::int64_t number) const {
    return std::min(chunk, run() - number * chunk);
  }
};

/// Its words go by item of the batch, then by chunk, panel and tap. So their places do not depend
/// on how the panels are grouped in blocks.
class PackedOperand {
 public:
  /// Some neighbouring panels.
  struct Block {
    Sweep sweep;  ///< with its columns and panels
    std::int64_t first_panel;
    std::int64_t first_word;
    std::int64_t words;
  };

  /// `items` are the offsets of the batch's items in `b`, which is read as `method` says.
  PackedOperand(const brgemm::Method& method, Columns columns, Taps taps,
                std::vector<std::int64_t> items, std::int64_t blocks);
  PackedOperand(const PackedOperand&) = delete;
  PackedOperand& operator=(const PackedOperand&) = delete;
  ~PackedOperand() = default;

  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }

  /// The same for two of these only if they pack a tensor into the same words.
  [[nodiscard]] std::string signature() const;

  /// `b` is where every index is 0.
  [[nodiscard]] Tensor pack(const std::byte* b) const;

  /// Bytes from the start of the words.
  [[nodiscard]] std::int64_t place_of(std::int64_t item, std::int64_t chunk,
                                      std::int64_t block) const;

 private:
  brgemm::Method method_;
  Columns columns_;
  Taps taps_;
  std::vector<std::int64_t> items_;
  std::vector<std::int64_t> pieces_;  // the offset in `b` of each piece of each tap
  std::int64_t chunk_words_ = 0;
  Arena arena_;
  std::deque<PanelBlock> panels_;
  std::vector<Block> blocks_;
};

}  // namespace fibril::cpu
