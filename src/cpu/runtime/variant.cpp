#include "cpu/runtime/variant.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <utility>

#include "cpu/runtime/memory.hpp"
#include "levels/sliced.hpp"
#include "tensor/convert.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {
namespace {

Tensor run_conversion(const plan::Plan& plan, const plan::Conversion& conversion,
                      const Tensor& source) {
  const Format& format = plan.tensors[conversion.tensor].format;
  if (!conversion.drops_fill) {
    return convert(source, format);
  }
  try {
    return source.with_fill(plan.types[conversion.tensor].fill).as_format(format);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Memory) {
      throw;
    }
    refuse_conversion(plan, conversion, source, error);
  }
}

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

std::string repacked_name(const plan::Storage& storage) {
  return storage.name + " as " + storage.format.to_string();
}

}  // namespace

Variant::Variant(plan::Plan plan, Call call, Repacked& repacked,
                 std::atomic<double>& compile_seconds)
    : plan_(std::move(plan)) {
  call.tensors.resize(plan_.tensors.size());
  steps_.reserve(plan_.steps.size());
  for (const plan::Step& source : plan_.steps) {
    Step& step = steps_.emplace_back(&source, plan::results_of(source), plan::operands_of(source));
    step.first_place = std::exchange(places_, places_ + step.results.size());
    prepare(step, call, repacked, compile_seconds);
    can_fail_ = can_fail_ || (step.runner && step.runner->nest.body->can_fail);
  }
  find_last_uses();
}

void Variant::prepare(Step& step, Call& call, Repacked& repacked,
                      std::atomic<double>& compile_seconds) const {
  if (const auto* conversion = std::get_if<plan::Conversion>(step.step)) {
    const plan::Storage& storage = plan_.tensors[conversion->tensor];
    if (storage.constant) {
      const auto copy = [&] {
        return std::optional(run_conversion(plan_, *conversion, *call.tensors[conversion->source]));
      };
      if (const std::optional<Tensor>& made = repacked.get(repacked_name(storage), copy)) {
        step.constant = with_index_dtypes(*made, storage.bounds, storage.coordinates);
        call.tensors[conversion->tensor] = &*made;
      }
    }
    return;
  }
  const plan::Nest& nest = std::get<plan::Nest>(*step.step);
  if (nest.scan) {
    step.scan = std::make_unique<ScanRunner>(plan_, nest, compile_seconds);
    return;
  }
  if (nest.product) {
    step.product = std::make_unique<ProductRunner>(plan_, nest, call, repacked, compile_seconds);
    return;
  }
  for (const int operand : step.operands) {
    if (const plan::Storage& storage = plan_.tensors[operand];
        storage.constant && storage.is_blocked()) {
      const auto unblock = [&] { return std::optional(blocks_to_rows(*call.tensors[operand])); };
      step.unblocked.emplace(operand, *repacked.get(repacked_name(storage), unblock));
    }
  }
  Schedule schedule = make_schedule(plan_, nest);
  std::optional<Tensor> sliced;
  if (std::optional<Slicing>& slicing = schedule.slicing) {
    const std::string name = fmt::format(
        "{} in slices of {}", repacked_name(plan_.tensors[slicing->tensor]), slicing->lanes);
    const Tensor& matrix = step.unblocked.contains(slicing->tensor)
                               ? step.unblocked.at(slicing->tensor)
                               : *call.tensors[slicing->tensor];
    sliced = repacked.get(
        name, [&, lanes = slicing->lanes] { return levels::sliced::pack(matrix, lanes); });
    if (sliced) {
      slicing->columns = sliced->pattern()->levels[1].coordinates.dtype;
      slicing->values = sliced->dtype();
    } else {
      slicing.reset();
    }
  }
  step.narrow = NarrowScatter::make(plan_, nest, compile_seconds);
  step.runner = std::make_unique<NestRunner>(plan_, nest, std::move(schedule), std::move(sliced),
                                             compile_seconds);
}

void Variant::find_last_uses() {
  for (const Step& maker : steps_) {
    for (std::size_t result = 0; result < maker.results.size(); ++result) {
      const int tensor = maker.results[result];
      const auto reader = std::find_if(steps_.rbegin(), steps_.rend(), [&](const Step& step) {
        return std::ranges::count(step.operands, tensor) > 0;
      });
      if (reader != steps_.rend() && std::ranges::count(plan_.outputs, tensor) == 0) {
        reader->last_uses.push_back(maker.first_place + result);
      }
    }
  }
}

/// A run that may fail must leave the caller's tensors as they were.
const Tensor* Variant::target_of(int tensor, std::span<const Tensor* const> outs) const {
  const auto output = std::ranges::find(plan_.outputs, tensor);
  const Tensor* out = outs.empty() || can_fail_ || output == plan_.outputs.end()
                          ? nullptr
                          : outs[output - plan_.outputs.begin()];
  return out != nullptr && out->format() == plan_.tensors[tensor].format &&
                 is_contiguous(*out->pattern())
             ? out
             : nullptr;
}

void Variant::run_nest(const Step& step, Call& call, std::span<const Tensor* const> outs,
                       std::span<std::optional<Tensor>> results) const {
  std::list<std::pair<Tensor, std::pair<int, const Tensor*>>> widened;
  for (const int operand : step.operands) {
    const plan::Storage& storage = plan_.tensors[operand];
    if (const Tensor* own = call.tensors[operand];
        storage.is_blocked() || !has_planned_widths(*own, storage)) {
      const auto kept = step.unblocked.find(operand);
      const Tensor& source = kept == step.unblocked.end() ? *own : kept->second;
      widened.emplace_back(
          with_index_dtypes(source.format().is_blocked() ? blocks_to_rows(source) : source,
                            storage.bounds, storage.coordinates),
          std::pair(operand, own));
      call.tensors[operand] = &widened.back().first;
    }
  }
  std::vector<const Tensor*> targets(outs.empty() ? 0 : step.results.size());
  for (std::size_t result = 0; result < targets.size(); ++result) {
    targets[result] = target_of(step.results[result], outs);
  }
  const bool is_narrow = step.narrow && step.narrow->suits(call);
  (is_narrow ? step.narrow->runner() : *step.runner).run(call, targets, results);
  for (const auto& [copy, original] : widened) {
    call.tensors[original.first] = original.second;
  }
}

std::vector<Tensor> Variant::run(Call& call, std::span<const Tensor* const> outs) const {
  std::vector<std::optional<Tensor>> made(places_);
  for (const Step& step : steps_) {
    const std::span<std::optional<Tensor>> results =
        std::span(made).subspan(step.first_place, step.results.size());
    if (step.runner) {
      run_nest(step, call, outs, results);
    } else if (step.product) {
      results[0] = step.product->run(call, target_of(step.results[0], outs));
    } else if (step.scan) {
      results[0] = step.scan->run(call, target_of(step.results[0], outs));
    } else if (step.constant) {
      results[0] = step.constant;
    } else {
      const auto& conversion = std::get<plan::Conversion>(*step.step);
      results[0] = run_conversion(plan_, conversion, *call.tensors[conversion.source]);
    }
    for (std::size_t result = 0; result < results.size(); ++result) {
      const std::optional<Tensor>& tensor = results[result];
      call.tensors[step.results[result]] = tensor ? &*tensor : nullptr;
    }
    for (const std::size_t place : step.last_uses) {
      made[place].reset();
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(plan_.outputs.size());
  for (const int output : plan_.outputs) {
    outputs.push_back(*call.tensors[output]);
  }
  return outputs;
}

}  // namespace fibril::cpu
