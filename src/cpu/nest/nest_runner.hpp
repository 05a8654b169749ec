#pragma once

#include <array>

#include "cpu/runtime/launch.hpp"

namespace fibril::cpu {

/// One nest of a plan, with its schedule and, once they are needed, its kernels.
class NestRunner {
 public:
  NestRunner(const plan::Plan& whole, const plan::Nest& own, Schedule chosen,
             std::atomic<double>& compile_seconds)
      : plan(whole), nest(own), schedule(std::move(chosen)), compile_seconds_(compile_seconds) {}

  /// Makes the nest's results, in the order of `plan::results_of`. Where `outs` has a tensor, it
  /// has the result's layout and overlaps no operand.
  void run(Call& call, std::span<const Tensor* const> outs,
           std::span<std::optional<Tensor>> results) const;

  /// Stores some rows of the dense results that `run` has made, whose loops are the same.
  void run_rows(const Call& call, std::span<const std::int64_t> rows,
                std::span<const std::optional<Tensor>> results) const;

  const CompiledKernel& kernel(Pass pass) const;

  /// Sets every value to the schedule's prefill, if it has one.
  void prefill(std::byte* values, std::int64_t count) const;

  [[nodiscard]] bool splits_a_reduction() const;
  [[nodiscard]] int count_tasks() const;

  const plan::Plan& plan;
  const plan::Nest& nest;
  const Schedule schedule;

 private:
  [[nodiscard]] Tensor make_result(const Call& call, int tensor) const;
  void run_in_place(const Call& call, Launch& launch, std::int64_t count) const;

  std::atomic<double>& compile_seconds_;
  std::vector<int> results_ = plan::results_of(nest);
  std::array<LazyKernel, 3> kernels_;  // by pass
};

}  // namespace fibril::cpu
