#pragma once

#include <list>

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

  /// Room for the steps' results, which can serve one run after another.
  struct Made {
    std::vector<std::optional<Tensor>> tensors;
    std::vector<const Tensor*> outs;
  };

  /// Leaves the outputs in `call`. `out_for` gives a result's place, in its layout, or null.
  void run(Call& call, FunctionRef<const Tensor*(int)> out_for, Made& made) const;

  /// `call` gets `stand_ins` for the dense results, whose strides later steps look at.
  [[nodiscard]] std::string explain(Call& call, Stage stage, std::list<Tensor>& stand_ins) const;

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
  bool can_fail_ = false;
};

}  // namespace fibril::cpu
