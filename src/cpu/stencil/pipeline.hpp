#pragma once

// A dense stencil program as one sweep down a grid. Each step of the sweep runs a few passes along
// a strip of one row, and passes hand planes on through buffers of a few lines.

#include <optional>
#include <set>

#include "cpu/stencil/graph.hpp"
#include "lang/check.hpp"
#include "plan/planner.hpp"

namespace fibril::cpu::stencil {

using lang::Expr;
using plan::Request;
using plan::Target;

enum class Axis : std::uint8_t { None, Row, Column };

/// `step` times the cell's row or column, plus `first`.
struct Subscript {
  Axis axis = Axis::None;
  std::int64_t step = 0;
  std::int64_t first = 0;

  auto operator<=>(const Subscript&) const = default;
};

/// Entries of an input or an output, as a line for each row of the grid. A cell has `items` of
/// them: its columns of the tensor, each with all of the `inner` modes.
struct Stream {
  int tensor = 0;
  DType dtype = DType::UInt8;
  std::vector<Subscript> subscripts;  ///< by mode, of a cell's first item
  std::vector<int> inner;
  int items = 1;
  Offset low;  ///< the least offsets at which an input is read
  Offset high;
  std::vector<Ref> values;  ///< of an output, by item
};

/// A small tensor that is read by position.
struct Table {
  int tensor = 0;
  std::optional<Tensor> values;  ///< unless it is an input
};

/// The latest lines of a plane.
struct LineBuffer {
  int node = 0;
  int pass = 0;   ///< that writes it
  Offset anchor;  ///< at which that pass computes it
  Offset size;    ///< its lines, and the columns that are read beyond a strip's
};

/// A line that a pass reads or writes. `row` is counted from the step's own.
struct Line {
  enum class Of : std::uint8_t {
    Input,
    Buffer,
    Output,
    NextInput,  ///< only fetched into the cache
  };

  Of of = Of::Input;
  int id = 0;
  std::int64_t row = 0;

  auto operator<=>(const Line&) const = default;
};

inline constexpr std::int64_t kCacheLine = 64;

/// The parts into which the passes divide a line that they fetch.
inline constexpr int kLineParts = 16;

struct Pass {
  std::vector<Line> lines;  ///< sorted
  /// The steps that it runs before a tile's first, and the columns beyond a strip's last.
  Offset extra;
  int lanes = 1;
  int operations = 0;  ///< per cell
  int first_part = 0;  ///< of each line that it fetches
  int parts = 0;
};

struct Pipeline {
  Graph graph;
  Offset grid;  ///< its rows and columns
  std::vector<std::int64_t> sizes;
  std::vector<Stream> inputs;
  std::vector<Stream> outputs;
  std::vector<Table> tables;
  std::vector<int> stages;  ///< the tensors that are fused, in order
  std::vector<LineBuffer> buffers;
  std::vector<Pass> passes;  ///< the first writes the outputs, and runs last
  std::int64_t strip = 0;    ///< columns
};

/// No pass has more lanes, and a strip is a multiple of this. A pass may read one vector more
/// than it needs.
inline constexpr int kMostLanes = 64;

struct Source;

/// The tensors that `statement` reads with a shift, a stride or padding.
std::set<int> windowed_tensors(const lang::Statement& statement);

/// The members of `source` as a pipeline, if they are a dense stencil that cannot fail and is large
/// enough to gain.
std::optional<Pipeline> plan_pipeline(Source& source, const std::vector<int>& results,
                                      const Request& request, const Target& target);

std::string explain(const Pipeline& pipeline, const lang::Program& program);

}  // namespace fibril::cpu::stencil
