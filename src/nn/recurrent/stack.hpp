// Layers of cells, each feeding the next.

#pragma once

#include "nn/recurrent/cell.hpp"

namespace fibril::nn::recurrent {

struct Stack {
  CellKind kind = CellKind::LSTM;
  int directions = 1;
  std::vector<Cell> cells;  ///< by layer, then direction

  [[nodiscard]] DType dtype() const { return cells[0].dtype(); }
  [[nodiscard]] std::int64_t units() const { return cells[0].units(); }
  [[nodiscard]] std::int64_t layers() const { return std::ssize(cells) / directions; }
};

// Here the operands have the stack's type and fitting shapes, with a batch mode, and their items
// are neighbours along the last mode. A `State` has all cells: (layers * directions, N, H).

/// The last layer's output. Turns the initial `state` into the last. `history` may be null.
Tensor run_stack(const Stack& stack, const Tensor& x, const State& state, History* history);

/// The gradients for the input and the weights. Turns the gradient for the last state into that for
/// the initial one.
std::pair<Tensor, std::vector<RecurrentWeights>> differentiate_stack(const Stack& stack,
                                                                     const History& history,
                                                                     const Tensor& grad_y,
                                                                     const State& grad_state);

}  // namespace fibril::nn::recurrent
