#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cpu/runtime/call.hpp"
#include "cpu/runtime/repacked.hpp"
#include "fibril/kernel.hpp"
#include "ir/ir.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

namespace stencil {
struct Pipeline;
}

/// What the runners of one plan share.
struct Setting {
  const plan::Plan& plan;
  const std::vector<stencil::Pipeline>* pipelines;  ///< by `Stencil::number`
  const RepackedInputs& repacked;
  std::atomic<double>& compile_seconds;
};

/// By result of a step: null, or a tensor with that result's layout that overlaps no operand.
using Outs = std::span<const Tensor* const>;
using Results = std::span<std::optional<Tensor>>;

/// A step that is set up for the shapes and strides of one call. It takes the address of each
/// tensor's values, by the plan's number. One thread at a time may run it.
using BoundStep = std::function<void(std::span<std::byte* const>)>;
/// By the plan's number: where to keep the packed copies of a tensor that never changes, or null.
using Stores = std::span<Repacked* const>;

/// One step of a plan, of any kind. Several threads may run it at once.
class StepRunner {
 public:
  StepRunner() = default;
  StepRunner(const StepRunner&) = delete;
  StepRunner& operator=(const StepRunner&) = delete;
  virtual ~StepRunner() = default;

  /// Makes the step's results, in the order of `plan::results_of`.
  virtual void run(Call& call, Outs outs, Results results) const = 0;

  /// Null if the step must be set up anew for each run.
  [[nodiscard]] virtual BoundStep bind(const Call& /*call*/, Stores /*stores*/) const {
    return nullptr;
  }

  /// Whether `run` can take this operand unchecked. It may then throw `NotCanonical`.
  [[nodiscard]] virtual bool checks(int /*tensor*/) const { return false; }

  /// What this processor adds to the plan's words, or the step's code. Dense operands need no
  /// values, and others may be missing.
  [[nodiscard]] virtual std::string explain(Call& call, Stage stage) const = 0;
};

/// Repacks the constants among `call`'s operands.
std::unique_ptr<StepRunner> make_runner(const Setting& setting, const plan::Step& step, Call& call);

/// `function` at one of the stages after the plan.
std::string explain_code(const ir::Function& function, Stage stage);

/// A line that stands as a comment in the code of `stage`.
std::string comment(Stage stage, std::string_view text);

}  // namespace fibril::cpu
