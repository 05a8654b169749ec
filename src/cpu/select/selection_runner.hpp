#pragma once

#include "cpu/runtime/sequence.hpp"

namespace fibril::cpu {

/// argmin, argmax, argtopk, topk, or pruning. Threads share the batches of the source's rows.
class SelectionRunner final : public StepRunner {
 public:
  SelectionRunner(const Setting& setting, const plan::Selection& selection, Call& call);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  struct Batch;

  /// Calls `take` with the number and first row of each batch, and its part of the source.
  void for_each_batch(const Call& call,
                      FunctionRef<void(std::int64_t, std::int64_t, const Tensor&)> take) const;
  [[nodiscard]] std::int64_t batch_length(const Call& call) const;
  [[nodiscard]] Tensor prune(const Call& call) const;
  [[nodiscard]] Tensor rank(const Call& call) const;

  const plan::Plan& plan_;
  const plan::Selection& selection_;
  Sequence steps_;
};

}  // namespace fibril::cpu
