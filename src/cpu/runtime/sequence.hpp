#pragma once

#include "cpu/runtime/step_runner.hpp"

namespace fibril::cpu {

/// Steps that run one after another. Each intermediate is freed after its last reader.
class Sequence {
 public:
  /// Repacks the constants among `call`'s operands.
  Sequence(const Setting& setting, std::span<const plan::Step> steps, std::vector<int> outputs,
           Call& call);

  /// The outputs. `outs` is empty, or has for each output null or a dense tensor of its shape and
  /// type that overlaps no operand; that tensor is used if its layout suits.
  [[nodiscard]] std::vector<Tensor> run(Call& call, Outs outs) const;

  [[nodiscard]] std::string explain(Call call, Stage stage) const;

  /// Null unless there is exactly one step.
  [[nodiscard]] const StepRunner* lone_runner() const {
    return steps_.size() == 1 ? steps_[0].runner.get() : nullptr;
  }

 private:
  struct Step {
    const plan::Step* step;
    std::unique_ptr<StepRunner> runner;
    std::vector<int> results;
    std::size_t first_place = 0;         ///< of its results, among those of all steps
    std::vector<std::size_t> last_uses;  ///< the places of the results that nothing later reads
  };

  void find_last_uses();
  [[nodiscard]] const Tensor* target_of(int tensor, Outs outs) const;

  const plan::Plan& plan_;
  std::vector<int> outputs_;
  std::vector<Step> steps_;
  std::size_t places_ = 0;
  std::vector<const Tensor*> no_outs_;  // nulls, for the results of any step
  bool can_fail_ = false;
};

}  // namespace fibril::cpu
