// All the arithmetic of a recurrent layer. Every layer shares these programs and their code.
//
// Indices: t is a step, n a sample, u a hidden unit, j a gate, k a unit of any gate, and c a
// channel. A program's operands go in the order in which its text first reads them.

#pragma once

#include "cpu/runtime/dispatcher.hpp"
#include "fibril/nn/recurrent.hpp"

namespace fibril::nn::recurrent {

/// The values of each unit that the backward pass needs from a step: an LSTM's i, f, g and o, or a
/// GRU's r, z, n and the state's part of n's sum.
inline constexpr int kKeptValues = 4;

/// (b, x, W) -> the input's part of the gates' sums, for several steps.
cpu::Dispatcher& input_product();

/// (start, h, R) -> `start` plus the state's part of the gates' sums, for one step.
cpu::Dispatcher& state_product();

/// (start, gradients for sums, weights) -> `start` plus the gradient for what the weights multiply.
cpu::Dispatcher& backward_product();

/// An LSTM's (sums, c) -> (h, c), or a GRU's (input's sums, state's sums, h) -> h. With `keeps`,
/// the kept values follow.
cpu::Dispatcher& forward_gates(CellKind kind, bool keeps);

/// The operands start with the kept values, and the gradients for h from later steps and from y.
/// - An LSTM's go on with the new c, its gradient, and the old c. The results are the gradients for
///   the old c and for the four sums.
/// - A GRU's go on with the old h. The results are what the old h gets directly, and the gradients
///   for the input's three sums and for the state's three.
cpu::Dispatcher& backward_gates(CellKind kind);

}  // namespace fibril::nn::recurrent
