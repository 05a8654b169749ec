#pragma once

// The interface of a level format. Each format is a file that defines a `Type`, and a line of the
// list in level.cpp.
//
// A fiber is a range of *slots*, whose coordinates rise. Each slot has a position: the parent of a
// fiber in the next level, or the place of a value.

#include "fibril/tensor.hpp"
#include "ir/builder.hpp"

namespace fibril::levels {

using ir::Value;

struct Entry {
  std::int64_t coordinate;
  std::int64_t position;
};

/// A range of slots, in a kernel.
struct Fiber {
  Value begin;
  Value end;
};

/// The answer to a search for a coordinate. The position means nothing unless it is found.
struct Location {
  Value position;
  Value found;
};

/// One coordinate for each lane of a vector, or one for all.
struct LaneCoordinates {
  std::vector<Value> each;     ///< inside the level, also where the mask is off
  std::optional<Value> first;  ///< if those of the real lanes rise by one: what lane 0 would have
  Value mask = true;           ///< which lanes are real

  /// Two vectors' worth of coordinates inside the level, among which all the lanes' lie.
  struct Window {
    Value first;
    Value offsets;  ///< a vector, whose low bits count
  };
  std::optional<Window> window;
};

/// In entries: far enough ahead in a matrix that streams to cover the latency of memory.
inline constexpr int kEntriesAhead = 256;

/// How to run the fibers of neighbouring rows at once, a row in each lane.
struct LaneRun {
  int lanes;
  int totals;  ///< that take the steps in turn, so that code repeats after this many
  /// Takes the position of lane 0, which those of the others follow. Unless the coordinates rise by
  /// one, there are values also where their mask is off.
  FunctionRef<void(const Value& position, const LaneCoordinates&)> step;
  FunctionRef<Value(const Value& position)> address;  ///< of a value
  bool prefetches;                                    ///< whether the matrix streams from memory
};

/// How to run the fibers of a slice's rows side by side, an entry of each in turn.
struct RowRun {
  std::span<const Value> lengths;  ///< by row, the longest first
  FunctionRef<void(const Value& position)> start_step;
  FunctionRef<void(int row, const Value& position, const Value& coordinate)> take;
};

/// How to run a panel of rows, some of whose entries also stand for their mirror images.
struct MirrorRun {
  int rows;
  /// Calls `run_entries` once.
  FunctionRef<void(const Value& row, const Value& has_entries, FunctionRef<void()> run_entries)>
      run_row;
  /// The image of an entry lies in a later row of the panel.
  FunctionRef<void(const Value& position, const Value& column, bool has_image)> take;
};

struct Reader;

/// What a level format can do. A function is null if it cannot.
struct Type {
  LevelKind kind;
  /// Of a format that ends in this level, unless letters spell it.
  std::string_view name;
  /// Whether every fiber holds every coordinate.
  bool is_full = false;
  /// Whether it stores coordinates that it was not given, with the fill as their value.
  bool pads = false;
  /// Whether `bounds` delimits fibers in `coordinates`, and a slot is its own position. Loops may
  /// then load several coordinates at once, run through several fibers as one, and append.
  bool is_list = false;
  /// What visiting an entry costs, as a multiple of a list's.
  double entry_cost = 1;

  /// Builds the level from entries that are sorted by parent and then by key. `positions` holds
  /// each entry's parent, of which there are `fibers`, and gets its position.
  Level (*pack)(std::span<std::int64_t> positions, std::int64_t fibers, const IndexArray& keys,
                std::int64_t extent) = nullptr;
  /// The first slot under `parent` whose coordinate is not below this one, or the fiber's end.
  std::int64_t (*seek)(const Level&, std::int64_t parent, std::int64_t coordinate) = nullptr;
  Entry (*entry)(const Level&, std::int64_t parent, std::int64_t slot) = nullptr;
  /// The positions in the fibers before `parent`: about, unless fibers follow each other in memory.
  std::int64_t (*count_before)(const Level&, std::int64_t parent, std::int64_t fibers) = nullptr;

  // The rest emit code. A full level locates, and any other iterates.

  Value (*locate)(const Reader&, const Value& coordinate) = nullptr;
  /// The fiber is empty unless its parent is `present`.
  Fiber (*fiber)(const Reader&, const Value& present) = nullptr;
  /// These two read no memory unless the slot `exists`.
  Value (*coordinate)(const Reader&, const Value& slot, const Value& exists) = nullptr;
  Value (*position)(const Reader&, const Value& slot, const Value& exists) = nullptr;

  /// Of a matrix's first level: the rows at `lanes` positions from `first` on.
  LaneCoordinates (*rows)(const Reader&, const Value& first, int lanes) = nullptr;
  /// Of its second: runs the rows from the reader's parent on, and returns which have entries.
  Value (*run_in_lanes)(const Reader&, const Reader& above, const LaneRun&) = nullptr;
  void (*run_rows)(const Reader&, const RowRun&) = nullptr;
  void (*run_mirrored)(const Reader&, const MirrorRun&) = nullptr;
};

std::span<const Type* const> all_types();
const Type& type_of(LevelKind kind);

/// A level as a kernel sees it, under one position of the level above.
struct Reader {
  const Type* type = nullptr;
  ir::Builder* builder = nullptr;
  ir::Array bounds;
  ir::Array coordinates;
  Value extent;
  Value parent;

  [[nodiscard]] Fiber fiber(const Value& present) const { return type->fiber(*this, present); }
  [[nodiscard]] Value coordinate(const Value& slot) const {
    return type->coordinate(*this, slot, true);
  }
  [[nodiscard]] Location location(const Value& slot, const Value& found) const {
    return {type->position(*this, slot, found), found};
  }
};

/// An item as int64, or 0 unless `condition` holds.
inline Value read_if(const ir::Array& array, const Value& at, const Value& condition) {
  return convert(load_input(array.address(at), {array.element}, condition), DType::Int64);
}

}  // namespace fibril::levels
