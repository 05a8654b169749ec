// The microkernel: the only multiply-accumulate loop of any dense or blocked product.

#pragma once

#include <functional>

#include "brgemm/block.hpp"
#include "ir/carry.hpp"

namespace fibril::brgemm {

inline constexpr int kBytesAheadPerStep = 16;

/// What a method with custom operations does in place of a sum of products.
struct CustomTerm {
  Scalar identity;
  std::function<ir::Number(const ir::Number& total, const ir::Number& a, const ir::Number& b)> add;
};

/// One pair of a batch, at the tile's first row and column.
struct Pair {
  Block a;
  Block b;
  /// Memory that a later tile needs, to be fetched bit by bit as the steps go by.
  std::optional<Value> ahead;
  int bytes_ahead = kBytesAheadPerStep;
};

/// A tile's sums, which start at zero, or at the identity of a custom term, and stay in registers.
/// Whatever the caller emits with them after the last batch is the epilogue.
class Sums {
 public:
  /// With `is_long`, they may take more than a block of products.
  Sums(ir::Builder& builder, const Method& method, const Tile& tile, bool is_long = false,
       CustomTerm custom = {});

  /// Says which lanes of the last vector are real, where that is known only at run time.
  void mask_tail(const Value& lanes) { tail_ = lanes; }

  /// Adds the products of pairs `begin` to `end`. Each has `depth` values of k: a constant, or
  /// else a multiple of the method's group.
  void add_batch(const Value& begin, const Value& end, const Value& depth,
                 FunctionRef<Pair(const Value&)> pair_at) const;

  /// Brings what long float32 sums have carried back into them, after the last batch.
  void finish() const;

  /// One sum as words of a `dtype`, which is its own type or the one that carries it.
  [[nodiscard]] Value total(int row, int vector, DType dtype) const;

  [[nodiscard]] const ir::Variable& at(int row, int vector) const {
    return sums_[row * tile_.vectors() + vector];
  }

  /// The columns that one vector holds.
  [[nodiscard]] LineRange columns(int vector) const;

 private:
  void add_pair(const Pair& pair, const Value& depth) const;
  /// Whether one pair may be too deep for one block.
  [[nodiscard]] bool has_blocks(const Value& depth) const;
  void add_whole_steps(const Pair& pair, const Value& first, int count) const;
  void add_step(const Pair& pair, const Value& step, int items,
                FunctionRef<Value(int)> read_b) const;
  void add_product(int row, int vector, const Value& a, const Value& b) const;

  ir::Builder& builder_;
  Method method_;
  Tile tile_;
  CustomTerm custom_;
  std::vector<ir::Variable> sums_;
  std::optional<ir::Carry> carry_;
  std::optional<Value> tail_;
};

}  // namespace fibril::brgemm
