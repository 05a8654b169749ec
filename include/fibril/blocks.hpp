// A program for operands that are cut in blocks, as `fibril.dask` runs it.

#pragma once

#include <utility>

#include "fibril/kernel.hpp"

namespace fibril {

/// For each axis: where each block starts, and then the axis's size.
using Grid = std::vector<std::vector<std::int64_t>>;

/// A statement, or a part of one, that is right when it is run block by block.
///
/// A *position* has a block's number along each axis of `grid`, and then of `reduced`. The blocks
/// that differ only along `reduced` give partial results, to be combined by `operation`.
struct FIBRIL_API BlockStage {
  struct Read {
    std::string tensor;      ///< an input, or the `name` of an earlier stage
    std::string operand;     ///< the name of its window in a block's program
    Grid grid;               ///< the cuts that the windows follow
    bool is_padded = false;  ///< whether it may read the fill outside the tensor
  };

  /// For each axis: the first coordinate, and the one after the last.
  using Window = std::vector<std::pair<std::int64_t, std::int64_t>>;

  /// A program, and its operands other than the carry.
  struct Call {
    std::string program;
    std::map<std::string, Scalar> numbers;
    std::map<int, Window> windows;  ///< by read, of those that it makes
  };

  std::string name;
  std::string statement;  ///< which it is, or is a part of
  DType dtype = DType::Float64;
  bool is_sparse = true;
  std::optional<Scalar> fill;  ///< not known of a part
  Grid grid;
  Grid reduced;
  std::string operation;  ///< as `builder::call` takes it
  /// If it is a scan along an axis that is cut, each block starts from a carry. That is the carry
  /// before it combined with the `total` of the block before, or else that block's last step.
  std::optional<int> carried_axis;
  bool has_totals = false;
  std::vector<Read> reads;

  /// By read: what the block at `position` needs of its tensor.
  [[nodiscard]] std::vector<Window> windows(const Shape& position) const;

  /// Whether a block is 0 throughout. `blanks` has, by read, the value of a window that stores
  /// nothing.
  [[nodiscard]] bool vanishes(const std::vector<std::optional<Scalar>>& blanks) const;

  /// If `is_carried`, the program also takes the operand `carry`.
  [[nodiscard]] Call block(const Shape& position, bool is_carried) const;
  [[nodiscard]] Call total(const Shape& position) const;

  struct Formula;
  std::shared_ptr<const Formula> formula;
};

struct BlockProgram {
  std::vector<BlockStage> stages;
  std::vector<std::string> outputs;
  /// The inputs whose values, and not only their types, decided `is_sparse` and `fill`.
  std::vector<std::string> inspected;
};

/// Checks `program` on `operands`, which have the whole shapes. `grids` has those that are cut.
FIBRIL_API BlockProgram split_in_blocks(std::string_view program, const Operands& operands,
                                        const std::map<std::string, Grid>& grids,
                                        const Options& options = {});

}  // namespace fibril
