#include "nn/recurrent/stack.hpp"

#include <algorithm>

#include "nn/recurrent/sequences.hpp"
#include "tensor/dense.hpp"

namespace fibril::nn::recurrent {
namespace {

RecurrentWeights zero_gradients(const Cell& cell) {
  const auto like = [&](const Tensor& tensor) { return zeros(cell.dtype(), tensor.shape()); };
  const auto bias = [&](const Projection& projection) {
    return projection.has_bias ? std::optional(like(projection.bias)) : std::nullopt;
  };
  return {like(cell.input.weights), like(cell.state.weights), bias(cell.input), bias(cell.state)};
}

bool is_empty(const Tensor& sequence) {
  return sequence.shape()[0] == 0 || sequence.shape()[1] == 0;
}

State state_of(const State& all, std::int64_t cell) {
  return {pick(all.h, cell), all.c ? std::optional(pick(*all.c, cell)) : std::nullopt};
}

/// In the order in which one direction goes through it.
Tensor in_order(const Tensor& sequence, int direction) {
  return direction == 0 ? sequence : reversed(sequence);
}

/// One direction's part of a layer's output, in that order.
Tensor part_of(const Tensor& output, int direction, std::int64_t units) {
  return in_order(slice(output, 2, direction * units, (direction + 1) * units), direction);
}

}  // namespace

Tensor run_stack(const Stack& stack, const Tensor& x, const State& state, History* history) {
  const Shape shape{x.shape()[0], x.shape()[1], stack.directions * stack.units()};
  if (is_empty(x)) {
    return Tensor::uninitialized(stack.dtype(), shape);
  }
  const bool records = history != nullptr;
  Tensor input = records ? dense_copy(x, Format::row_major(3)) : x;
  for (std::int64_t layer = 0; layer < stack.layers(); ++layer) {
    const auto run = [&](int direction) {
      const std::int64_t number = layer * stack.directions + direction;
      return stack.cells[number].forward(in_order(input, direction), state_of(state, number),
                                         history);
    };
    if (stack.directions == 1) {
      input = run(0);
      continue;
    }
    const Tensor both = Tensor::uninitialized(stack.dtype(), shape);
    for (const int direction : {0, 1}) {
      copy_dense(run(direction), part_of(both, direction, stack.units()));
    }
    input = both;
  }
  return records && stack.directions == 1 ? input.clone() : input;
}

std::pair<Tensor, std::vector<RecurrentWeights>> differentiate_stack(const Stack& stack,
                                                                     const History& history,
                                                                     const Tensor& grad_y,
                                                                     const State& grad_state) {
  std::vector<RecurrentWeights> weights;
  Shape shape = grad_y.shape();
  if (is_empty(grad_y)) {
    std::ranges::transform(stack.cells, std::back_inserter(weights), zero_gradients);
    shape[2] = stack.cells[0].channels();
    return {zeros(stack.dtype(), shape), std::move(weights)};
  }
  Tensor grad_output = grad_y;
  for (std::int64_t layer = stack.layers() - 1; layer >= 0; --layer) {
    shape = history[layer * stack.directions].x.shape();
    Tensor grad_x = insert_mode(zeros(stack.dtype(), {shape[2]}), 0, shape[0] * shape[1]);
    for (int direction = stack.directions - 1; direction >= 0; --direction) {
      const std::int64_t number = layer * stack.directions + direction;
      weights.push_back(stack.cells[number].backward(history[number],
                                                     part_of(grad_output, direction, stack.units()),
                                                     state_of(grad_state, number), grad_x));
      grad_x = as_matrix(in_order(reshape(grad_x, shape), direction));
    }
    grad_output = reshape(grad_x, shape);
  }
  std::ranges::reverse(weights);
  return {std::move(grad_output), std::move(weights)};
}

}  // namespace fibril::nn::recurrent
