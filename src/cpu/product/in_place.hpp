#pragma once

#include "cpu/runtime/launch.hpp"
#include "cpu/runtime/step_runner.hpp"

namespace fibril::cpu {

/// A product in a region's tile: plain loops around the microkernel, on one thread. One kernel
/// serves all extents and strides.
class InPlaceRunner final : public StepRunner {
 public:
  InPlaceRunner(const Setting& setting, const plan::Nest& nest)
      : plan_(setting.plan),
        nest_(nest),
        product_(nest.product.value()),
        compile_seconds_(setting.compile_seconds) {}

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  const plan::Plan& plan_;
  const plan::Nest& nest_;
  const plan::Product& product_;
  std::atomic<double>& compile_seconds_;
  LazyKernel kernel_;
};

}  // namespace fibril::cpu
