// How the loops of a nest find their coordinates in sparse operands.

#pragma once

#include <optional>
#include <vector>

#include "lang/limits.hpp"

namespace fibril::plan {

using lang::Expr;
using lang::IndexSet;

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

/// A monotone formula over which cursors are at a stored entry, and which tests of indices pass.
struct Condition {
  enum class Form : std::uint8_t { All, Any, Present, Passes };

  Form form = Form::All;  ///< `All` of nothing always holds
  int cursor = -1;
  std::vector<Condition> parts;
  lang::Test test;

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

/// A stretch of coordinates that a loop merges with its fibers.
struct Span {
  Condition gate;
  std::vector<lang::Limits> limits;
};

struct Loop {
  std::vector<Move> moves;
  std::vector<lang::Limits> limits;  ///< it visits nothing outside any of them
  std::vector<Span> spans;           ///< if there are any, it has a `dense_gate`
  /// If the loop may have to visit every coordinate: when it does.
  std::optional<Condition> dense_gate;
  bool vectorized = false;
  double runs = 0;        ///< estimated times that the loop is started
  double iterations = 0;  ///< estimated, over all runs

  /// Whether each entry of each driver is one value of the index.
  [[nodiscard]] bool has_unit_slopes() const;
  [[nodiscard]] bool is_limited() const { return !limits.empty() || !spans.empty(); }
  /// The limit that leaves one coordinate at most, or null.
  [[nodiscard]] const lang::Limits* point() const;
};

}  // namespace fibril::plan
