#pragma once

#include "base/lru_cache.hpp"
#include "cpu/runtime/call.hpp"
#include "cpu/stencil/pipeline.hpp"
#include "fibril/kernel.hpp"
#include "jit/jit.hpp"

namespace fibril::cpu {

/// A program that runs as one pipeline, for operands of one signature.
class PipelineRunner {
 public:
  /// `checked` must outlive the runner.
  PipelineRunner(stencil::Pipeline pipeline, const lang::Checked& checked, std::vector<int> outputs,
                 const plan::Target& target, std::atomic<double>& compile_seconds);

  /// As `Variant::run`.
  [[nodiscard]] std::vector<Tensor> run(Call& call, std::span<const Tensor* const> outs) const;

  [[nodiscard]] std::string explain(const lang::Program& program, Stage stage) const;

 private:
  using Kernels = std::vector<std::shared_ptr<const jit::Code>>;

  [[nodiscard]] std::shared_ptr<const Kernels> kernels() const;
  [[nodiscard]] Tensor make_result(int tensor, const Tensor* out) const;
  [[nodiscard]] int count_threads() const;

  stencil::Pipeline pipeline_;
  const lang::Checked& checked_;
  std::vector<int> outputs_;
  plan::Target target_;
  std::atomic<double>& compile_seconds_;
  mutable LruCache<const Kernels> kernels_{1};  // made by the first run
};

}  // namespace fibril::cpu
