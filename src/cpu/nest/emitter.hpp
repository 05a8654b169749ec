#pragma once

#include <map>
#include <optional>

#include "cpu/nest/lower.hpp"
#include "ir/number.hpp"
#include "levels/seek.hpp"
#include "plan/cursors.hpp"

namespace fibril::cpu {

using ir::Number;
using ir::Value;
using lang::Expr;

/// What the lowering of one kernel shares: its inputs, its builder and its arguments.
class Emitter {
 public:
  Emitter(const plan::Plan& whole, const plan::Nest& own, const Schedule& chosen);

  Kernel finish();

  /// The address of an argument's slot.
  Value slot(const Argument& argument);
  Value integer(const Argument& argument) { return read(argument, ir::kInt64); }
  Value pointer(const Argument& argument) { return read(argument, ir::kPointer); }

  /// A constant if the schedule is for one extent.
  Value extent(int index);
  /// The size of the axis that one subscript of `access` reads.
  Value axis_size(const lang::Node& access, int mode);
  /// A fill. Unless it is a common one it is an argument, so that its value is not in the code.
  Number fill(const Scalar& value);
  Value function(void* address);
  Value scratch(const Scratch& scratch);
  /// The status that reports `node`.
  Value failure(const Expr& node);
  plan::Condition condition_of(const Expr& expr);

  const plan::Plan& plan;
  const plan::Nest& nest;
  const Schedule& schedule;
  lang::SparsityAnalysis sparsity;
  ir::Builder builder{{ir::kPointer, ir::kPointer}};
  bool reads_values = true;                     ///< false in a pass that only counts
  std::map<std::pair<int, int>, Value> tables;  ///< scratch memory, by cursor and level

 private:
  Value read(const Argument& argument, ir::Type type);

  Kernel kernel_;
  Value slots_;
  std::map<int, Value> read_;  // by slot
};

/// The value of an expression: one number, or one vector for each of a tile's.
struct Term {
  std::vector<Number> parts;
  Value fault = 0;       ///< the status to return if this value is used
  Value visited = true;  ///< of a reduction: whether it met any entry

  [[nodiscard]] const Number& part(int number) const {
    return parts[parts.size() == 1 ? 0 : number];
  }
};

/// The lanes of the vector loop that code is in.
struct Lanes {
  int width = 1;
  int vectors = 1;
  lang::IndexSet varying;
  /// The index that rises by one from lane to lane, if there is one.
  int ramp = -1;
  /// For other indices, and for a ramp whose mask may have gaps: each lane's value.
  std::map<int, std::vector<Value>> listed;
  /// One of those indices, if its values lie in a window.
  std::optional<std::pair<int, levels::LaneCoordinates::Window>> window;
  /// If the lanes are neighbouring entries of one fiber: its cursor, which is at the first.
  int run = -1;
  /// Which lanes of the last vector are real, and how many.
  Value tail = true;
  Value tail_count;

  [[nodiscard]] Value mask(int vector) const { return vector + 1 == vectors ? tail : Value(true); }
};

struct CursorState {
  int depth = 0;
  Value position = 0;
  Value present = true;
  Value fault = 0;                     ///< of a lookup in its subscripts
  std::optional<levels::Table> table;  ///< that holds the next level's fiber
  /// After a collapsed loop: the cursor stands for all positions from its own up to this one.
  std::optional<Value> end;
};

/// What is known at one place in a kernel. An inner scope starts as a copy of the outer.
struct Scope {
  lang::IndexSet bound;
  std::map<int, Value> at;  ///< each bound index's value; in a vector loop, its first lane's
  std::vector<CursorState> cursors;
  std::optional<Lanes> lanes;
  std::map<const lang::Node*, Term> known;
  /// Where the enclosing reduction keeps its fault. Outside all of them, a fault ends the kernel.
  std::optional<ir::Variable> fault;
  /// A condition that is known to hold for the cursors as they stand.
  std::optional<plan::Condition> assured;
  Value result_position = 0;  ///< where a result that shares a pattern has its entry or block

  void bind(int index, const Value& value) {
    bound.insert(index);
    at[index] = value;
  }
  [[nodiscard]] bool varies(const lang::IndexSet& used) const {
    return lanes && !(used & lanes->varying).empty();
  }
};

/// `a` unless it is 0.
Value first_fault(const Value& a, const Value& b);

void report_fault(Emitter& emitter, const Scope& scope, const Value& fault);

}  // namespace fibril::cpu
