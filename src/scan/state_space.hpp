// The scans of state-space models. Their operands are dense, and have been checked.

#pragma once

#include <optional>

#include "fibril/tensor.hpp"

namespace fibril::scan {

/// `state` is contiguous, holds the initial state and gets the last. `y` is contiguous too. Both
/// are float32 or float64, and `a` and `d` have their type.
struct StateSpace {
  Tensor x;
  Tensor dt;
  Tensor a;
  Tensor b;
  Tensor c;
  std::optional<Tensor> d;
  std::optional<Tensor> gate;
  Tensor y;
  Tensor state;
};

/// Mamba's scan, with a decay for each channel and state.
void run_selective(const StateSpace& model);

/// Mamba-2's, with one decay for each head, by products of `chunk` steps. All operands have the
/// type of `y`.
void run_ssd(const StateSpace& model, std::int64_t chunk);

/// h[t] = a[t] @ h[t-1] + b[t]. All are of one type: (..., T, d, d), (..., T, d) and (..., d). They
/// are contiguous, but that `a` may repeat its matrices.
void run_matrix_recurrence(const Tensor& a, const Tensor& b, const Tensor& initial,
                           const Tensor& h);

}  // namespace fibril::scan
