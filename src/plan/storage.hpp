// How a plan's tensors are stored, and the steps that only change that.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lang/expr.hpp"
#include "tensor/blocks.hpp"
#include "tensor/statistics.hpp"

namespace fibril::plan {

/// Dense blocks of a sparse matrix. Only products read them as such.
struct Blocks {
  BlockSides sides;
  /// Whether the tensor is BSR, which loops convert to CSR. Else it is a constant to repack.
  bool are_stored = false;
  bool divide_shape = false;
  std::array<bool, 2> pad_empty_lines{};  ///< as in `FoundBlocks`
};

/// How a tensor is stored, and about how large it is.
struct Storage {
  std::string name;
  Format format;
  std::vector<DType> bounds;       ///< by level: the index types that kernels read
  std::vector<DType> coordinates;  ///< by level
  std::vector<LevelStatistics> levels;
  std::vector<double> sizes;     ///< by mode
  std::vector<double> crowding;  ///< `crowding_of` an input that is joined with another
  int pattern = -1;              ///< tensors with one number here have the same entries
  int unit_mode = -1;            ///< the mode along which values are neighbours, if any
  bool constant = false;
  bool is_pruned = false;    ///< a constant for which `is_pruned` holds
  bool is_diagonal = false;  ///< an input for which `is_diagonal` holds
  std::optional<Blocks> blocks;
  // Of a tensor that a step computes:
  std::vector<int> indices;   ///< by mode: one that has its extent
  double useful_entries = 0;  ///< the estimated entries that are not its fill

  [[nodiscard]] double entries() const;
  [[nodiscard]] bool is_blocked() const { return blocks && blocks->are_stored; }
  /// The format that the tensor has, where `format` is the one in which loops read it.
  [[nodiscard]] Format stored_format() const {
    return is_blocked() ? blocked_format(blocks->sides) : format;
  }
};

/// The same entries in another format.
struct Conversion {
  enum class Kind : std::uint8_t {
    Copy,
    Result,  ///< a copy in the format that the user asked for, without entries that equal the fill
    Blocks,  ///< a view of BSR with four modes: a block's row and column, and those within it
    Join,    ///< a view in which each split index is one again
    View,    ///< any other that strides can give
  };

  int source = 0;
  int tensor = 0;
  Kind kind = Kind::Copy;
  double cycles = 0;
  lang::Expr read;  ///< of a `View`: the source at the result's indices

  /// Whether the result has modes of its own.
  [[nodiscard]] bool reshapes() const { return kind == Kind::Join || kind == Kind::View; }
};

/// An index of the planner's that runs along one mode of an input.
struct InputAxis {
  int index = 0;
  int tensor = 0;
  int mode = 0;
};

/// whole = side * outer + inner
struct IndexSplit {
  int whole = 0;  ///< an index of the program
  int outer = 0;
  int inner = 0;
  std::int64_t side = 1;
};

}  // namespace fibril::plan
