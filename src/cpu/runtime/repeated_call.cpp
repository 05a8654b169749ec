#include "cpu/runtime/repeated_call.hpp"

#include "tensor/dense.hpp"

namespace fibril::cpu {

plan::Target repeating_target() {
  // Threads are still spinning from the run before, so far smaller tasks pay.
  constexpr double kTaskCycles = 4000;
  plan::Target target = host_target();
  target.repeats = true;
  target.task_cycles = kTaskCycles;
  return target;
}

RepeatedCall::RepeatedCall(Dispatcher& dispatcher, std::vector<Series> series)
    : dispatcher_(dispatcher), series_(std::move(series)), positions_(series_.size()) {
  const std::vector<int>& inputs = dispatcher.program().inputs;
  std::vector<Operand> operands(inputs.size());
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    operands[at] = {&series_[at].first, false};
  }
  LoneStep lone = dispatcher.lone_step(operands);
  values_.resize(lone.plan.tensors.size());
  std::vector<Repacked*> stores(values_.size());
  // A step that also makes intermediates would have no room for them.
  bool can_bind =
      lone.runner && plan::results_of(lone.plan.steps[0]).size() == lone.plan.outputs.size();
  for (std::size_t at = 0; at < series_.size(); ++at) {
    const int tensor = at < inputs.size() ? inputs[at] : lone.plan.outputs[at - inputs.size()];
    positions_[at].tensor = tensor;
    stores[tensor] = series_[at].store;
    can_bind = can_bind && (at < inputs.size() || has_layout(*series_[at].first.pattern(),
                                                             lone.plan.tensors[tensor].format));
  }
  rewind();
  if (can_bind) {
    runner_ = std::move(lone.runner);
    step_ = runner_->bind(lone.call, stores);
  }
}

void RepeatedCall::rewind() {
  for (std::size_t at = 0; at < series_.size(); ++at) {
    positions_[at].runs = 0;
    values_[positions_[at].tensor] = series_[at].first.values().data();
  }
}

void RepeatedCall::run() {
  step_ ? step_(values_) : run_unbound();
  for (std::size_t at = 0; at < series_.size(); ++at) {
    const Series& series = series_[at];
    auto& [tensor, runs] = positions_[at];
    runs = runs + 1 == series.period ? 0 : runs + 1;
    const auto item_bytes = static_cast<std::int64_t>(size_of(series.first.dtype()));
    values_[tensor] = series.first.values().data() + runs * series.step * item_bytes;
  }
}

void RepeatedCall::run_unbound() const {
  std::vector<Tensor> tensors;
  std::vector<Operand> operands;
  std::vector<const Tensor*> outs;
  tensors.reserve(series_.size());
  for (std::size_t at = 0; at < series_.size(); ++at) {
    const Tensor& first = series_[at].first;
    const Tensor& moved = tensors.emplace_back(
        first.pattern(), Buffer(values_[positions_[at].tensor], first.values().bytes()),
        first.fill());
    if (at < dispatcher_.program().inputs.size()) {
      operands.push_back({&moved, false});
    } else {
      outs.push_back(&moved);
    }
  }
  dispatcher_.run(operands, outs);
}

}  // namespace fibril::cpu
