#include "cpu/nest/nest_step.hpp"

#include <fmt/core.h>

#include <list>

#include "cpu/nest/bound_nest.hpp"
#include "plan/cursors.hpp"
#include "tensor/convert.hpp"

namespace fibril::cpu {
namespace {

/// Kernels are compiled before it is known how many entries a step makes, and so how wide its
/// bounds are.
bool has_planned_widths(const Tensor& tensor, const plan::Storage& storage) {
  const std::vector<Level>& levels = tensor.pattern()->levels;
  for (int depth = 0; depth < std::ssize(levels); ++depth) {
    if (plan::type_at(storage, depth).is_list &&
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
  const std::optional<Slicing>& slicing = runner.schedule.slicing;
  if (slicing && !slicing->repacks) {
    text += fmt::format("  on this processor: {} rows run at a time, one in each lane\n",
                        slicing->lanes);
  } else if (slicing) {
    const Format& format = slicing->storage.format;
    text += fmt::format(
        "  on this processor: {} is repacked once in slices of {} rows{}, with {} and {} values\n",
        runner.plan.tensors[slicing->tensor].name, slicing->lanes,
        slicing->is_reordered ? ", in an order that keeps neighbours together" : "",
        format.has(LevelKind::Windowed) ? "windows of columns"
        : format.has(LevelKind::Shared) ? "shared columns"
        : format.has(LevelKind::Mirrored)
            ? "one of each symmetric pair of entries"
            : fmt::format("{} columns", name_of(slicing->storage.coordinates[1])),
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
      const Tensor& rows = *setting.repacked.of(storage).get(repacked_name(storage), unblock);
      repacked_.emplace(operand, with_index_dtypes(rows, storage.bounds, storage.coordinates));
    }
  }
  Schedule schedule = make_schedule(plan_, nest);
  std::optional<Slicing> proposal;
  if (schedule.slicing && schedule.slicing->repacks) {
    proposal.swap(schedule.slicing);
  }
  if (const int index = checkable_index(plan_, nest); index >= 0 && !narrow_) {
    Schedule checking = schedule;
    checking.checked_index = index;
    checking_.emplace(plan_, nest, std::move(checking), setting.compile_seconds);
  }
  runner_ = std::make_unique<NestRunner>(plan_, nest, std::move(schedule), setting.compile_seconds);
  if (proposal && (proposal->totals == 1 || proposal->commutes)) {
    const int tensor = proposal->tensor;
    const Tensor* matrix =
        repacked_.contains(tensor) ? &repacked_.at(tensor) : call.tensors[tensor];
    repacking_.emplace(*runner_, *proposal, plan_.tensors[tensor].constant ? matrix : nullptr,
                       setting.compile_seconds);
  }
}

bool NestStep::checks(int tensor) const {
  return checking_ && checking_->nest.cursors[0].access->id == tensor;
}

void NestStep::run(Call& call, Outs outs, Results results) const {
  if (checking_ && call.tensors[checking_->nest.cursors[0].access->id]->pattern()->is_unchecked) {
    checking_->run(call, outs, results);
    return;
  }
  std::list<Tensor> copies;
  std::vector<std::pair<int, const Tensor*>> originals;
  for (const int operand : operands_) {
    const plan::Storage& storage = plan_.tensors[operand];
    const Tensor*& own = call.tensors[operand];
    if (const auto kept = repacked_.find(operand); kept != repacked_.end()) {
      originals.emplace_back(operand, std::exchange(own, &kept->second));
    } else if (storage.is_blocked() || !has_planned_widths(*own, storage)) {
      copies.push_back(with_index_dtypes(storage.is_blocked() ? blocks_to_rows(*own) : *own,
                                         storage.bounds, storage.coordinates));
      originals.emplace_back(operand, std::exchange(own, &copies.back()));
    }
  }
  if (!repacking_ || !repacking_->run(call, outs, results)) {
    (narrow_ && narrow_->suits(call) ? narrow_->runner() : *runner_).run(call, outs, results);
  }
  for (const auto& [operand, original] : originals) {
    call.tensors[operand] = original;
  }
}

BoundStep NestStep::bind(const Call& call, Stores /*stores*/) const {
  return bind_nest(*runner_, call);
}

std::string NestStep::explain(Call& /*call*/, Stage stage) const {
  const std::shared_ptr<const NestRunner> repacked =
      repacking_ ? repacking_->constant_runner() : nullptr;
  const NestRunner& runner = repacked ? *repacked : *runner_;
  if (stage == Stage::Plan) {
    return explain_schedule(runner);
  }
  const auto code_of = [&](Pass pass) {
    return explain_code(lower(plan_, runner.nest, runner.schedule, pass).function, stage);
  };
  if (runner_->nest.assembly < plan::Assembly::Append) {
    return code_of(Pass::Fill);
  }
  return comment(stage, "(counting)") + code_of(Pass::Count) + comment(stage, "(filling)") +
         code_of(Pass::Fill);
}

}  // namespace fibril::cpu
