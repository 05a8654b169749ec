#pragma once

#include "base/lru_cache.hpp"
#include "cpu/runtime/step_runner.hpp"
#include "cpu/stencil/pipeline.hpp"
#include "jit/jit.hpp"

namespace fibril::cpu {

/// Statements that run as one pipeline, for operands of one signature.
class PipelineRunner final : public StepRunner {
 public:
  PipelineRunner(const Setting& setting, const plan::Stencil& step);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  using Kernels = std::vector<std::shared_ptr<const jit::Code>>;

  [[nodiscard]] std::shared_ptr<const Kernels> kernels() const;
  [[nodiscard]] int count_threads() const;

  const plan::Plan& plan_;
  const plan::Stencil& step_;
  const stencil::Pipeline& pipeline_;
  std::atomic<double>& compile_seconds_;
  mutable LruCache<const Kernels> kernels_{1};  // made by the first run
};

}  // namespace fibril::cpu
