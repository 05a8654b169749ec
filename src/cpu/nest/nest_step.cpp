#include "cpu/nest/nest_step.hpp"

#include <fmt/core.h>

#include <list>

#include "cpu/nest/bound_nest.hpp"
#include "levels/sliced.hpp"
#include "tensor/convert.hpp"

namespace fibril::cpu {
namespace {

/// Kernels are compiled before it is known how many entries a step makes, and so how wide its
/// bounds are.
bool has_planned_widths(const Tensor& tensor, const plan::Storage& storage) {
  const std::vector<Level>& levels = tensor.pattern()->levels;
  for (std::size_t depth = 0; depth < levels.size(); ++depth) {
    if (storage.format.levels[depth].kind == LevelKind::Compressed &&
        (levels[depth].bounds.dtype != storage.bounds[depth] ||
         levels[depth].coordinates.dtype != storage.coordinates[depth])) {
      return false;
    }
  }
  return true;
}

std::string explain_schedule(const NestRunner& runner) {
  std::string text;
  for (const auto& [index, tile] : runner.schedule.tiles) {
    text += fmt::format("  on this processor: {} goes {} at a time, as {} x {} lanes\n",
                        runner.plan.indices[index].name, tile.lanes * tile.vectors, tile.vectors,
                        tile.lanes);
  }
  if (const std::optional<Slicing>& slicing = runner.schedule.slicing) {
    text += fmt::format(
        "  on this processor: {} is repacked once in slices of {} rows, with {} columns and {} "
        "values\n",
        runner.plan.tensors[slicing->tensor].name, slicing->lanes, name_of(slicing->columns),
        name_of(slicing->values));
  }
  return text;
}

}  // namespace

NestStep::NestStep(const Setting& setting, const plan::Nest& nest, const Call& call)
    : plan_(setting.plan),
      operands_(plan::operands_of(nest)),
      narrow_(NarrowScatter::make(plan_, nest, setting.compile_seconds)) {
  for (const int operand : operands_) {
    if (const plan::Storage& storage = plan_.tensors[operand];
        storage.constant && storage.is_blocked()) {
      const auto unblock = [&] { return std::optional(blocks_to_rows(*call.tensors[operand])); };
      unblocked_.emplace(operand, *setting.repacked.get(repacked_name(storage), unblock));
    }
  }
  Schedule schedule = make_schedule(plan_, nest);
  std::optional<Tensor> sliced;
  if (std::optional<Slicing>& slicing = schedule.slicing) {
    const std::string name = fmt::format(
        "{} in slices of {}", repacked_name(plan_.tensors[slicing->tensor]), slicing->lanes);
    const Tensor& matrix = unblocked_.contains(slicing->tensor) ? unblocked_.at(slicing->tensor)
                                                                : *call.tensors[slicing->tensor];
    sliced = setting.repacked.get(
        name, [&, lanes = slicing->lanes] { return levels::sliced::pack(matrix, lanes); });
    if (sliced) {
      slicing->columns = sliced->pattern()->levels[1].coordinates.dtype;
      slicing->values = sliced->dtype();
    } else {
      slicing.reset();
    }
  }
  runner_ = std::make_unique<NestRunner>(plan_, nest, std::move(schedule), std::move(sliced),
                                         setting.compile_seconds);
}

void NestStep::run(Call& call, Outs outs, Results results) const {
  std::list<std::pair<Tensor, std::pair<int, const Tensor*>>> widened;
  for (const int operand : operands_) {
    const plan::Storage& storage = plan_.tensors[operand];
    if (const Tensor* own = call.tensors[operand];
        storage.is_blocked() || !has_planned_widths(*own, storage)) {
      const auto kept = unblocked_.find(operand);
      const Tensor& source = kept == unblocked_.end() ? *own : kept->second;
      widened.emplace_back(
          with_index_dtypes(source.format().is_blocked() ? blocks_to_rows(source) : source,
                            storage.bounds, storage.coordinates),
          std::pair(operand, own));
      call.tensors[operand] = &widened.back().first;
    }
  }
  (narrow_ && narrow_->suits(call) ? narrow_->runner() : *runner_).run(call, outs, results);
  for (const auto& [copy, original] : widened) {
    call.tensors[original.first] = original.second;
  }
}

BoundStep NestStep::bind(const Call& call, Stores /*stores*/) const {
  return bind_nest(*runner_, call);
}

std::string NestStep::explain(Call& /*call*/, Stage stage) const {
  if (stage == Stage::Plan) {
    return explain_schedule(*runner_);
  }
  const auto code_of = [&](Pass pass) {
    return explain_code(lower(plan_, runner_->nest, runner_->schedule, pass).function, stage);
  };
  if (runner_->nest.assembly != plan::Assembly::Append) {
    return code_of(Pass::Fill);
  }
  return comment(stage, "(counting)") + code_of(Pass::Count) + comment(stage, "(filling)") +
         code_of(Pass::Fill);
}

}  // namespace fibril::cpu
