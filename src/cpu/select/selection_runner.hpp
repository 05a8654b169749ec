#pragma once

#include "cpu/runtime/sequence.hpp"
#include "cpu/select/rank.hpp"

namespace fibril::cpu {

/// argmin, argmax, argtopk, topk, or pruning. Threads share the batches of the source's rows.
class SelectionRunner final : public StepRunner {
 public:
  SelectionRunner(const Setting& setting, const plan::Selection& selection, Call& call);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  struct Part;

  /// Calls `take` with the number, the first row and the call of each batch.
  void for_each_batch(Call& call, FunctionRef<void(std::int64_t, std::int64_t, Call&)> take) const;
  [[nodiscard]] Tensor source_in(Call& call) const;
  [[nodiscard]] std::int64_t batch_length(const Call& call) const;
  [[nodiscard]] Tensor prune(Call& call) const;
  [[nodiscard]] Tensor rank(Call& call) const;
  void rank_in_windows(const Call& batch, Kept kept) const;

  const plan::Plan& plan_;
  const plan::Selection& selection_;
  Sequence steps_;
};

}  // namespace fibril::cpu
