#pragma once

#include "cpu/nest/narrow_scatter.hpp"
#include "cpu/nest/nest_runner.hpp"
#include "cpu/nest/repacking.hpp"
#include "cpu/runtime/step_runner.hpp"

namespace fibril::cpu {

/// A loop nest as a step: gives its loops the operands in the levels and widths that they read.
class NestStep final : public StepRunner {
 public:
  NestStep(const Setting& setting, const plan::Nest& nest, const Call& call);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] BoundStep bind(const Call& call, Stores stores) const override;
  [[nodiscard]] bool checks(int tensor) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  const plan::Plan& plan_;
  std::vector<int> operands_;
  std::map<int, Tensor> repacked_;  // the constants that loops read as other levels
  std::unique_ptr<NestRunner> runner_;
  std::optional<NestRunner> checking_;  // the same loops, for an unchecked matrix
  std::unique_ptr<NarrowScatter> narrow_;
  std::optional<Repacking> repacking_;
};

}  // namespace fibril::cpu
