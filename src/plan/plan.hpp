#pragma once

// The logical plan: which tensors are stored, in which formats, by which loops.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/function_ref.hpp"
#include "lang/check.hpp"
#include "plan/target.hpp"
#include "tensor/blocks.hpp"
#include "tensor/statistics.hpp"

namespace fibril::plan {

using lang::Expr;
using lang::IndexSet;

/// Dense blocks of a sparse matrix. Only products read them as such.
struct Blocks {
  BlockSides sides;
  /// Whether the tensor is BSR, which loops convert to CSR. Else it is a constant to repack.
  bool are_stored = false;
  bool divide_shape = false;
  std::array<bool, 2> pad_empty_lines{};  ///< as in `FoundBlocks`
};

/// How a tensor is stored, and about how large it is. Every level is dense or compressed.
struct Storage {
  std::string name;
  Format format;
  std::vector<DType> bounds;       ///< by level: the index types that kernels read
  std::vector<DType> coordinates;  ///< by level
  std::vector<LevelStatistics> levels;
  std::vector<double> sizes;  ///< by mode
  int pattern = -1;           ///< tensors with one number here have the same entries
  int unit_mode = -1;         ///< the mode along which values are neighbours, if any
  bool constant = false;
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

struct Index {
  std::string name;
  int origin = 0;      ///< an index of the program that has the same extent
  bool exact = false;  ///< whether the plan holds for its stated extent alone
};

/// The descent of a sparse access through its tensor's levels. Accesses with the same pattern and
/// subscripts share one.
struct Cursor {
  Expr access;
  int depth = 0;  ///< the levels that it descends; those below are dense, and read by offset
  int uses = 0;
  /// Whether its entries matter only together with those that the condition pairs it with. Not so
  /// for one that is used twice, or that chooses a branch of `where`.
  bool is_plain_factor = true;
};

/// A monotone formula over which cursors are at a stored entry.
struct Condition {
  enum class Form : std::uint8_t { All, Any, Present };

  Form form = Form::All;  ///< `All` of nothing always holds
  int cursor = -1;
  std::vector<Condition> parts;

  bool operator==(const Condition&) const = default;
};

/// How a loop finds its coordinate in a compressed fiber.
enum class Seek : std::uint8_t {
  Drive,   ///< the fiber's coordinates are the loop's
  Step,    ///< a merge: the fiber is walked along
  Gallop,  ///< walked in doubling steps
  Table,   ///< the fiber is spread into a table beforehand
  Search,  ///< a binary search each time
};

/// A subscript that rises with an index i, as (stride * i + shift) // divisor.
struct Slope {
  std::int64_t stride = 1;
  std::int64_t divisor = 1;

  [[nodiscard]] bool is_unit() const { return stride == 1 && divisor == 1; }
};

struct Move {
  int cursor = 0;
  int level = 0;
  Seek seek = Seek::Search;
  Condition gate;       ///< of a driver: its fiber is passed over unless this holds
  int table_loop = -1;  ///< of a table: the index whose loop fills it, or -1 for the start
  Slope slope;          ///< of a driver
};

struct Loop {
  std::vector<Move> moves;
  /// If the loop may have to visit every coordinate: when it does.
  std::optional<Condition> dense_gate;
  bool vectorized = false;
  double runs = 0;        ///< estimated times that the loop is started
  double iterations = 0;  ///< estimated, over all runs

  /// Whether each entry of each driver is one value of the index.
  [[nodiscard]] bool has_unit_slopes() const;
};

enum class Assembly : std::uint8_t {
  Dense,
  SharedPattern,  ///< the compressed levels are an operand's first ones, so only values are written
  Append,
};

enum class Workspace : std::uint8_t { None, Dense, Hash };

/// One result of a nest.
struct Store {
  int tensor = 0;
  Expr value;
};

/// A sum of `a * b` that batch-reduce GEMM computes, with the rest of its formula as the epilogue.
struct Product {
  enum class Kind : std::uint8_t {
    Dense,
    Windowed,  ///< `b` is packed whole, once if it is constant, and `a` may be padded
    Blocked,   ///< `a` has dense blocks, and a fiber of them is a batch
    Sampled,   ///< only the blocks of `mask` are computed
  };

  Kind kind = Kind::Dense;
  Expr sum;  ///< its node in the formula
  Expr a;    ///< an access, as are the next two
  Expr b;
  Expr mask;
  std::vector<int> batch;    ///< the result's indices that both have
  std::vector<int> rows;     ///< those of `a` alone
  std::vector<int> columns;  ///< those of `b` alone, along which vectors run

  [[nodiscard]] bool is_padded() const { return lang::is_padded(a); }
};

/// A loop nest that stores `body` at each value of `indices`. Reductions in `body` are inner loops.
struct Nest {
  int tensor = 0;
  std::vector<int> indices;  ///< by mode
  std::vector<int> outer;    ///< the loops around the store, outermost first
  /// If `outer` holds reduced indices too: what combines the values that meet in one entry.
  std::optional<Op> scatter;
  /// Whether so many float32 terms may meet in one entry that they are added up in float64.
  bool scatters_wide = false;
  Expr body;
  /// More dense results, stored in the same pass. They have no loops but those of `body`.
  std::vector<Store> companions;

  std::optional<Product> product;  ///< if set, the nest has no loops of its own
  Expr scan;     ///< likewise: a node of the body, whose other parts are element-wise and dense
  Expr initial;  ///< what that scan starts from, unless it is the identity
  std::vector<Cursor> cursors;
  std::map<int, Loop> loops;  ///< by index; each has one loop
  Assembly assembly = Assembly::Dense;
  int shared_cursor = -1;
  Workspace workspace = Workspace::None;
  int direct_levels = 0;  ///< when appending: the levels above the workspace, one per outer loop
  int split_index = -1;   ///< the loop that threads share, if any
  double cycles = 0;
  double useful_entries = 0;  ///< the estimated entries of the result that are not its fill

  /// The most terms that may meet in one entry of a scatter that is not wide.
  [[nodiscard]] std::int64_t most_narrow_terms() const;
  /// The type in which a scatter combines its terms.
  [[nodiscard]] DType total_type() const;
  /// The type that the loops write. If it is not the body's, the values are rounded afterwards.
  [[nodiscard]] DType stored_type() const;
};

/// The same entries in another format.
struct Conversion {
  enum class Kind : std::uint8_t {
    Copy,
    Result,  ///< a copy in the format that the user asked for, without entries that equal the fill
    Blocks,  ///< a view of BSR with four modes: a block's row and column, and those within it
    Join,    ///< a view of a dense tensor in which each split index is one again
  };

  int source = 0;
  int tensor = 0;
  Kind kind = Kind::Copy;
  double cycles = 0;
};

/// Dense statements that read each other through windows, computed in one sweep down a grid. The
/// target finds them, and lays the sweep out.
struct Stencil {
  std::size_t number = 0;       ///< among the plan's stencils
  std::vector<int> members;     ///< the statements' tensors that it stands for, in order
  std::vector<int> stages;      ///< those that it computes, with any constants
  std::vector<int> results;     ///< dense, in row-major order
  std::map<int, int> operands;  ///< for each tensor that the statements read, where it is stored
};

struct Region;

using Step = std::variant<Nest, Conversion, Stencil, Region>;

/// Steps that run together on one tile of their shared indices after another, so that what they
/// hand each other stays in the cache and is never stored whole.
struct Region {
  enum class Role : std::uint8_t {
    Shared,    ///< threads share the tiles along it
    Carried,   ///< a recurrence runs along it, so its tiles run in order
    Narrowed,  ///< a tile takes the part of it that the mask leaves open
  };

  struct Axis {
    int whole = 0;   ///< an index with the axis's extent
    int index = 0;   ///< the one that runs over a tile
    int origin = 0;  ///< a scalar tensor that holds the tile's first coordinate
    std::int64_t length = 0;
    Role role = Role::Shared;
  };

  /// The last values of a recurrence in one tile, from which it starts in the next.
  struct State {
    int scan = 0;
    int tensor = 0;
    int mode = 0;  ///< the carried one
  };

  /// A condition outside which the steps add nothing to any result.
  struct Mask {
    Expr condition;  ///< over whole tensors and indices
    bool opens_when = true;
    std::vector<int> indices;  ///< by axis; the last is narrowed
    std::vector<int> finite;  ///< operands that must hold no NaN or infinity, or nothing is skipped
  };

  /// A tensor, and the one that stands for its part in a tile.
  struct Part {
    int whole = 0;
    int tile = 0;
    std::vector<int> modes;  ///< by axis: the mode that is cut there, or -1
  };

  std::vector<Step> steps;
  std::vector<Axis> axes;
  std::vector<Part> operands;
  std::vector<Part> results;
  std::vector<State> states;
  std::optional<Mask> mask;
};

/// whole = side * outer + inner
struct IndexSplit {
  int whole = 0;  ///< an index of the program
  int outer = 0;
  int inner = 0;
  std::int64_t side = 1;
};

/// Tensors and indices keep the program's numbers, and the planner's own follow them.
struct Plan {
  Target target;
  std::vector<lang::TensorType> types;
  std::vector<Storage> tensors;
  std::vector<Index> indices;
  std::vector<std::int64_t> extents;  ///< bucketed, unless the index is exact
  bool exact_extents = false;         ///< whether all are exact
  std::vector<IndexSplit> splits;
  std::vector<Step> steps;
  std::vector<int> outputs;
};

/// A call's extents by the program's index, and then those of the indices that `plan` splits off.
std::vector<std::int64_t> with_split_extents(const Plan& plan, std::vector<std::int64_t> extents);

/// An estimate of the bytes of a tensor's values.
double bytes_of(const Plan& plan, int tensor);

/// An upper bound on the values that `indices` take together, at any extents that the plan serves.
double most_values(const Plan& plan, std::span<const int> indices);

/// Whether `access` reads all of a dense constant, so that a packed copy serves every call.
bool is_whole_constant(const Plan& plan, const Expr& access);

/// The tensors that a step makes, and those that it reads.
std::vector<int> results_of(const Step& step);
std::vector<int> results_of(const Nest& nest);
std::vector<int> operands_of(const Step& step);
std::vector<int> operands_of(const Nest& nest);

/// Calls `see` on every node of the values that `nest` stores.
void visit_values(const Nest& nest, FunctionRef<void(const Expr&)> see);

/// Whether some entry may have no value, which ends the run.
bool can_fail(const Step& step);

/// Each step in words, with its estimates. Those within regions are among them.
std::map<const Step*, std::string> explain(const Plan& plan);

}  // namespace fibril::plan
