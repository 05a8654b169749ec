#pragma once

// Workspaces collect entries that a scatter makes out of order, and give them back sorted.

#include "loops/emitter.hpp"

namespace fibril::loops {

/// One entry on its way out of a workspace.
struct Drained {
  std::vector<Value> coordinates;
  Value first_new;  ///< the first coordinate that differs from the previous entry's
  Number value;
};

/// An array of values over one dimension, with a bitmap of those in use. Bytes flag the words of
/// the bitmap, and more bytes flag those, so a drain costs what the entries do and needs no sort.
class DenseWorkspace {
 public:
  DenseWorkspace(Emitter& emitter, int index, const Scalar& identity);

  /// The address of the value at `coordinate`, which is now in use.
  [[nodiscard]] Value touch(const Value& coordinate) const;
  void drain(FunctionRef<void(const Drained&)> take) const;

 private:
  void for_each_bit(const Value& bits, const Value& first,
                    FunctionRef<void(const Value&)> body) const;
  [[nodiscard]] Value take_flags(const ir::Array& flags, const Value& first) const;

  Emitter& emitter_;
  Scalar identity_;
  Value extent_;
  Value values_;
  ir::Array bits_;
  ir::Array word_flags_;
  ir::Array block_flags_;
};

/// Counts distinct coordinates, by stamping each with the number of the fiber that last had it.
class StampWorkspace {
 public:
  StampWorkspace(Emitter& emitter, int index);

  void start_fiber() const;
  /// 1 if the fiber did not have `coordinate` yet, else 0.
  [[nodiscard]] Value touch(const Value& coordinate) const;

 private:
  ir::Array stamps_;
  ir::Array last_;  // the stamp in use, which outlives a task
  ir::Variable stamp_;
};

/// Calls a `HashWorkspace`: for huge dimensions, or several at once.
class HashedWorkspace {
 public:
  HashedWorkspace(Emitter& emitter, int levels, const Scalar& identity);

  [[nodiscard]] Value touch(const std::vector<Value>& coordinates) const;
  void drain(FunctionRef<void(const Drained&)> take) const;

 private:
  Emitter& emitter_;
  int levels_;
  DType dtype_;
  Value table_;
};

}  // namespace fibril::loops
