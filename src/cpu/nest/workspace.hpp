#pragma once

// Workspaces collect entries that a scatter makes out of order, and give them back sorted.

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// One entry on its way out of a workspace.
struct Drained {
  std::vector<Value> coordinates;
  Value first_new;  ///< the first coordinate that differs from the previous entry's
  Number value;
  /// If entries come out of order: how many of the fiber's come before this one.
  std::optional<Value> rank;
};

/// An array of values over one dimension, with a map of those in use. Each flag of an upper tier
/// stands for 64 below, so a drain costs what the entries do and needs no sort. A flag is a byte,
/// set by a plain store, since setting neighbouring bits would wait on each other.
class DenseWorkspace {
 public:
  DenseWorkspace(Emitter& emitter, int index, const Scalar& identity);

  /// The address of the value at `coordinate`, which is now in use.
  [[nodiscard]] Value touch(const Value& coordinate) const;
  void drain(FunctionRef<void(const Drained&)> take) const;

 private:
  void drain_group(int tier, const Value& first, FunctionRef<void(const Value&)> take) const;

  Emitter& emitter_;
  int tiers_;
  Scalar identity_;
  Value extent_;
  Value values_;
  std::vector<ir::Array> flags_;  // by tier, from the entries up
};

/// An array of values over one dimension, with a list of the coordinates in use. A drain ranks each
/// by counting the smaller ones, which for a short fiber mispredicts less than flags do.
class ListedWorkspace {
 public:
  ListedWorkspace(Emitter& emitter, int index, const Scalar& identity);

  [[nodiscard]] Value touch(const Value& coordinate) const;
  /// Returns how many entries it has taken.
  [[nodiscard]] Value drain(FunctionRef<void(const Drained&)> take) const;

 private:
  void rank_by_counting() const;

  Emitter& emitter_;
  Scalar identity_;
  Value values_;
  ir::Array flags_;
  ir::Array list_;
  ir::Array ranks_;
  ir::Variable count_;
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

}  // namespace fibril::cpu
