// MatMulScan: a prefix sum made of products by two constant matrices, with its counted cost.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fibril/tensor.hpp"

namespace fibril {

/// What a run did, in the model of a unit that multiplies matrices of `radix` x `radix`.
struct FIBRIL_API MatMulScanCost {
  /// Products that do not depend on each other.
  struct Round {
    std::int64_t matmuls = 0;
    std::int64_t additions = 0;  ///< none for a zero of the matrix, or for padding
  };

  std::int64_t length = 0;
  std::int64_t radix = 2;
  std::vector<Round> rounds;

  [[nodiscard]] std::int64_t depth() const { return std::ssize(rounds); }
  /// 2 floor(log_radix(length)), the depth that Zouzias and McColl's Corollary 1 states.
  [[nodiscard]] std::int64_t depth_bound() const;
  [[nodiscard]] std::int64_t matmuls() const;
  [[nodiscard]] std::int64_t additions() const;
  /// The time when `units` share each round's products, each of which takes radix^2. A unit pays
  /// `latency` once a round if `streamed`, and else once a product.
  [[nodiscard]] double time(double latency = 0, std::int64_t units = 1, bool streamed = true) const;
};

struct MatMulScanOptions {
  std::int64_t radix = 16;
  /// Scan segments whose lengths are powers of the radix side by side, instead of padding.
  bool decompose = false;
  /// Takes the sums. It may be the input, which is then scanned in place.
  std::optional<Tensor> out;
};

struct MatMulScanResult {
  Tensor sums;
  MatMulScanCost cost;
};

/// The inclusive prefix sums of the vector `x`, in the type that the language's `sum` gives.
FIBRIL_API MatMulScanResult matmul_scan(const Tensor& x, const MatMulScanOptions& options = {});

}  // namespace fibril
