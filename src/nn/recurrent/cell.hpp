// One direction of one layer, over a whole sequence. It always goes from the first step to the
// last, so the other direction is given its sequences reversed.

#pragma once

#include "cpu/runtime/repacked.hpp"
#include "fibril/nn/recurrent.hpp"

namespace fibril::nn::recurrent {

constexpr int gates_of(CellKind kind) {
  return kind == CellKind::LSTM ? 4 : 3;
}

/// What a cell applies to its input, or to its state.
struct Projection {
  Tensor weights;  ///< (gates * H, channels)
  Tensor bias;     ///< zeros if none was given
  bool has_bias;
  /// The copies of `weights` that products have packed.
  std::unique_ptr<cpu::Repacked> packed = std::make_unique<cpu::Repacked>();
};

/// A cell's state, or its gradient: matrices of (N, H). A GRU has no `c`.
struct State {
  Tensor h;
  std::optional<Tensor> c;
};

/// A forward pass. Only a recorded one has `kept`, and every c in place of the last two.
struct Trace {
  Tensor x;
  State states;                ///< (T + 1, N, H), from the initial one on
  std::optional<Tensor> kept;  ///< (T, kKeptValues, N, H)
};

/// What a forward pass leaves for the backward one, by cell. Nobody else holds any of it.
using History = std::vector<Trace>;

/// In its calls, T and N are above 0, the items of all operands are neighbours along the last mode,
/// and a `State` is contiguous.
struct Cell {
  /// Copies `weights`, whose shapes must fit each other.
  Cell(CellKind cell_kind, DType dtype, const RecurrentWeights& weights);

  [[nodiscard]] DType dtype() const { return state.weights.dtype(); }
  [[nodiscard]] std::int64_t units() const { return state.weights.shape()[1]; }
  [[nodiscard]] std::int64_t channels() const { return input.weights.shape()[1]; }

  /// Each step's h. Turns `initial` into the last state. `history` may be null.
  Tensor forward(const Tensor& x, const State& initial, History* history) const;

  /// The gradients for the weights. Turns the gradient for the last state into that for the initial
  /// one, and replaces `grad_x`, of (T * N, C), by its sum with the gradient for the input.
  RecurrentWeights backward(const Trace& trace, const Tensor& grad_y, const State& grad_state,
                            Tensor& grad_x) const;

  CellKind kind;
  Projection input;  ///< an LSTM's bias has the state's added
  Projection state;

 private:
  struct Spare;
  std::shared_ptr<Spare> spare_;
};

}  // namespace fibril::nn::recurrent
