#pragma once

#include "base/lru_cache.hpp"
#include "cpu/nest/nest_runner.hpp"
#include "tensor/repack.hpp"

namespace fibril::cpu {

/// Runs a nest on a repacked copy of its matrix: at once if that is a constant, and else once the
/// tensor has been used often enough to pay for the copy.
class Repacking {
 public:
  /// `plain` runs the matrix as it is, and has the schedule that `slicing` was proposed for.
  Repacking(const NestRunner& plain, Slicing slicing, const Tensor* constant,
            std::atomic<double>& compile_seconds);

  /// Returns false, having done nothing, if there is no copy.
  bool run(Call& call, std::span<const Tensor* const> outs,
           std::span<std::optional<Tensor>> results) const;

  /// Null unless a constant has been repacked.
  [[nodiscard]] std::shared_ptr<const NestRunner> constant_runner() const {
    return constant_ ? runner_for(*constant_) : nullptr;
  }

 private:
  [[nodiscard]] std::shared_ptr<const RepackedRows> copy_of(const Tensor& matrix, int patience,
                                                            double growth) const;
  [[nodiscard]] std::shared_ptr<const NestRunner> runner_for(const RepackedRows& rows) const;

  const NestRunner& plain_;
  Slicing slicing_;
  RepackOptions options_;
  std::string name_;         // of the copy, among those that a tensor keeps
  std::set<int> by_column_;  // the operands to gather if the columns have new numbers
  bool is_constant_;
  std::shared_ptr<const RepackedRows> constant_;
  std::atomic<double>& compile_seconds_;
  mutable LruCache<const NestRunner, std::tuple<LevelKind, int, DType, DType, bool>> runners_;
};

}  // namespace fibril::cpu
