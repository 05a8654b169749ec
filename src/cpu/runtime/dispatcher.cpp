#include "cpu/runtime/dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/cpu.hpp"
#include "base/interrupt.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "cpu/region/sparse_parts.hpp"
#include "cpu/runtime/costs.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/out.hpp"
#include "cpu/runtime/sequence.hpp"
#include "cpu/stencil/groups.hpp"
#include "plan/draft.hpp"
#include "plan/notices.hpp"
#include "tensor/combine.hpp"
#include "tensor/dense.hpp"
#include "tensor/views.hpp"

namespace fibril::cpu {
namespace {

/// Beyond these, the least recently used are forgotten. To make one again costs a check or a
/// plan, and its code is still in the cache.
constexpr std::size_t kBindings = 1024;
constexpr std::size_t kVariants = 256;

std::vector<const Tensor*> tensors_of(std::span<const Operand> operands) {
  std::vector<const Tensor*> tensors(operands.size());
  std::ranges::transform(operands, tensors.begin(), &Operand::tensor);
  return tensors;
}

/// Gives the indices that `nominal` names those extents, and likewise the modes along them.
void assume_extents(plan::Plan& facts, const lang::Checked& checked,
                    const decltype(plan::Request::nominal_extents)& nominal) {
  const auto is_nominal = [&](int index) { return nominal.contains(facts.indices[index].name); };
  for (int index = 0; !nominal.empty() && index < std::ssize(facts.indices); ++index) {
    if (is_nominal(index)) {
      facts.indices[index].exact = false;
      facts.extents[index] = nominal.at(facts.indices[index].name);
    }
  }
  for (const lang::Statement& statement :
       nominal.empty() ? std::span<const lang::Statement>() : checked.statements) {
    visit(statement.body, [&](const lang::Expr& node) {
      if (node->kind != lang::Kind::Access || !facts.tensors[node->id].format.is_dense()) {
        return;
      }
      plan::Storage& storage = facts.tensors[node->id];
      for (int level = 0; level < storage.format.depth(); ++level) {
        const int mode = storage.format.levels[level].mode;
        if (node->fits[mode] == lang::Fit::Exact && is_nominal(node->operands[mode]->id)) {
          storage.sizes[mode] = storage.levels[level].fanout =
              static_cast<double>(facts.extents[node->operands[mode]->id]);
        }
      }
    });
  }
}

/// Whether kernels may write straight to `out`.
bool is_free(const Tensor& out, DType dtype, std::span<const Operand> operands,
             std::span<const Tensor* const> outs) {
  const auto overlaps = [&](const Tensor* other) {
    return other != nullptr && may_overlap(out, *other);
  };
  return out.is_dense() && out.dtype() == dtype &&
         std::ranges::none_of(operands, overlaps, &Operand::tensor) &&
         std::ranges::count_if(outs, overlaps) <= 1;
}

bool is_unchecked(const Operand& operand) {
  return operand.tensor->pattern()->is_unchecked;
}

Tensor check_operand(const Tensor& unchecked, const std::string& name) {
  try {
    return check_coordinates(unchecked);
  } catch (const Error& error) {
    throw Error(error.kind(), "operand " + name + ": " + error.what());
  }
}

void print_notice(const std::string& notice) {
  fmt::print(stderr, "notice: {}\n", notice);
}

}  // namespace

std::atomic<void (*)(const std::string&)> notice_handler{print_notice};

/// A plan with its runners.
struct Dispatcher::Variant {
  Variant(Dispatcher& owner, plan::Plan whole, std::vector<stencil::Pipeline> own, Call call)
      : plan(std::move(whole)),
        pipelines(std::move(own)),
        steps({plan, &pipelines, owner.repacked_, owner.compile_seconds_}, plan.steps, plan.outputs,
              call),
        notices(find_waste(plan, owner.program_)) {}

  plan::Plan plan;
  std::vector<stencil::Pipeline> pipelines;
  Sequence steps;
  std::vector<std::string> notices;
};

plan::Target host_target() {
  return {.unit = vector_unit(),
          .cache_bytes = level2_cache_bytes(),
          .tile_bytes = level2_cache_bytes() / 2,
          .memory_bytes = static_cast<double>(memory_limit()),
          .costs = kCosts};
}

Tensor as_operand(const Tensor& tensor) {
  if (tensor.pattern()->compressed) {
    return {tensor.pattern()->compressed, tensor.values(), tensor.fill()};
  }
  return tensor;
}

Dispatcher::Dispatcher(lang::Program program, lang::CheckOptions checks, plan::Request request,
                       const plan::Target& target, RepackedInputs::ByName shared)
    : program_(std::move(program)),
      checks_(std::move(checks)),
      request_(std::move(request)),
      target_(target),
      mask_inputs_(find_mask_inputs(program_)),
      repacked_(program_, std::move(shared)),
      bindings_(kBindings),
      variants_(kVariants) {}

Call Dispatcher::make_call(const std::vector<std::int64_t>& extents,
                           std::span<const Operand> operands, std::size_t tensors) const {
  Call call{program_, extents, std::vector<const Tensor*>(tensors)};
  for (std::size_t input = 0; input < operands.size(); ++input) {
    call.tensors[program_.inputs[input]] = operands[input].tensor;
  }
  return call;
}

std::shared_ptr<const Dispatcher::Variant> Dispatcher::find_variant(
    const Binding& binding, std::span<const Operand> operands, std::span<const int> tiled) {
  const lang::Checked& checked = binding.checked;
  stencil::Groups groups =
      stencil::find_groups(program_, checked, tensors_of(operands), request_, target_);
  plan::Target target = target_;
  target.entries_to_specialize =
      request_.nominal_extents.empty() ? target.entries_to_specialize : 0;
  plan::Plan facts =
      planning_facts(program_, checked, operands, target,
                     request_.outputs.size() > 1 && request_.nominal_extents.empty());
  assume_extents(facts, checked, request_.nominal_extents);
  if (binding.resizer) {
    assume_classes(facts, checked, *binding.resizer, request_.varying);
  }
  for (const int input : tiled) {  // a region's vectors run along the rows
    plan::Storage& storage = facts.tensors[program_.inputs[input]];
    storage = plan::estimate_storage(Format::parse("dd:1,0", 2), storage.sizes, 1);
    storage.name = program_.tensors[program_.inputs[input]].name;
  }
  const auto make = [&] {
    plan::Plan plan = plan::make_plan(program_, checked, request_, std::move(facts), groups.steps);
    Call call = make_call(checked.extents, operands, plan.tensors.size());
    return std::make_shared<const Variant>(*this, std::move(plan), std::move(groups.pipelines),
                                           std::move(call));
  };
  // A pipeline is laid out for its exact sizes.
  return groups.steps.empty() ? variants_.get(variant_key(facts, checked).bytes(), make) : make();
}

/// The checker and the planner see dense stand-ins for the `tiled` inputs.
std::shared_ptr<Dispatcher::Binding> Dispatcher::make_binding(std::span<const Operand> operands,
                                                              std::span<const int> tiled) {
  std::vector<Operand> seen(operands.begin(), operands.end());
  std::list<Tensor> stand_ins;
  for (const int input : tiled) {
    const Tensor& mask = *operands[input].tensor;
    const Tensor fill = Tensor::full({}, mask.fill());
    seen[input] = {
        &stand_ins.emplace_back(broadcast_to(fill, mask.shape()).value().with_fill(mask.fill())),
        false};
  }
  auto binding = std::make_shared<Binding>(lang::check(program_, tensors_of(seen), checks_));
  if (!request_.varying.empty()) {
    binding->resizer.emplace(program_, binding->checked, request_.varying);
  }
  binding->variant = find_variant(*binding, seen, tiled);
  const auto is_tiled = [&](int input) {
    return is_read_in_windows(binding->variant->plan, program_.inputs[input]) &&
           std::ranges::count(binding->checked.assumptions, input, &lang::Assumption::input) == 0;
  };
  return std::ranges::all_of(tiled, is_tiled) ? binding : make_binding(operands, {});
}

std::vector<std::int64_t> Dispatcher::all_extents(const Binding& binding,
                                                  std::vector<std::int64_t> extents,
                                                  std::span<const Operand> operands) const {
  return plan::all_extents(
      binding.variant->plan, std::move(extents), [&](int tensor) -> const Shape& {
        return operands[std::ranges::find(program_.inputs, tensor) - program_.inputs.begin()]
            .tensor->shape();
      });
}

/// None if the binding does not serve these sizes.
std::optional<std::vector<std::int64_t>> Dispatcher::resize(
    const Binding& binding, std::span<const Operand> operands) const {
  std::optional<std::vector<std::int64_t>> extents =
      binding.resizer ? binding.resizer->extents_for(tensors_of(operands)) : std::nullopt;
  const plan::Plan& plan = binding.variant->plan;
  for (std::size_t index = 0; extents && index < extents->size(); ++index) {
    const std::int64_t extent = (*extents)[index];
    const std::int64_t most = plan.extents[index] * plan::kClassRatio;
    if (plan.indices[index].varies && (extent > most || (extent == 0 && most > 0))) {
      return std::nullopt;
    }
  }
  return extents ? std::optional(all_extents(binding, std::move(*extents), operands))
                 : std::nullopt;
}

Dispatcher::Bound Dispatcher::bind(std::span<const Operand> operands) {
  std::vector<int> tiled;
  std::ranges::copy_if(mask_inputs_, std::back_inserter(tiled), [&](int input) {
    const Tensor& mask = *operands[input].tensor;
    const bool may_close = mask.dtype() == DType::Bool || !mask.fill().is_zero();
    return may_close && has_sparse_rows(mask) && (request_.trusts_masks || fills_its_tiles(mask));
  });
  Key signature = signature_of(operands, request_.varying.empty());
  signature << tiled;
  std::shared_ptr<const Binding> known = bindings_.find(signature.bytes());
  if (known && (known->checked.assumptions.empty() ||
                assumptions_hold(program_, known->checked, tensors_of(operands)))) {
    std::optional<std::vector<std::int64_t>> resized = resize(*known, operands);
    if (resized || !known->resizer) {
      return {std::move(known), std::move(resized)};
    }
  }
  const Stopwatch stopwatch(compile_seconds_);
  const std::shared_ptr<Binding> binding = make_binding(operands, tiled);
  binding->extents = all_extents(*binding, binding->checked.extents, operands);
  binding->patterns = small_patterns(binding->variant->plan, {program_, binding->extents});
  bindings_.put(signature.bytes(), binding);
  return {binding};
}

LoneStep Dispatcher::lone_step(std::span<const Operand> operands) {
  const std::shared_ptr<const Binding> binding = bind(operands).binding;
  const Variant& variant = *binding->variant;
  return {{binding, variant.steps.lone_runner()},
          variant.plan,
          make_call(binding->extents, operands, variant.plan.tensors.size())};
}

std::string Dispatcher::explain(std::span<const Operand> operands, Stage stage) {
  const Bound bound = bind(operands);
  const Binding* binding = bound.binding.get();
  const Variant& variant = *binding->variant;
  const bool is_rounded =
      stage == Stage::Plan && variant.pipelines.size() < variant.plan.steps.size();
  Call call = make_call(bound.extents(), operands, variant.plan.tensors.size());
  std::list<Tensor> stand_ins;
  const auto as_line = [&](const std::string& notice) { return "notice: " + notice + "\n"; };
  return variant.steps.explain(call, stage, stand_ins) +
         (stage == Stage::Plan ? join(variant.notices, "", as_line) : "") +
         (is_rounded
              ? "Sizes are rounded, since one plan serves all operands of about these sizes.\n"
              : "");
}

std::vector<Tensor> Dispatcher::run(std::span<const Operand> operands,
                                    std::span<const Tensor* const> outs) {
  return std::ranges::any_of(operands, is_unchecked) ? run_unchecked(operands, outs)
                                                     : run(bind(operands), operands, outs);
}

/// Planning reads coordinates, so only a known plan is found without them. A kernel that may stop
/// must not write to `outs`.
std::vector<Tensor> Dispatcher::run_unchecked(std::span<const Operand> operands,
                                              std::span<const Tensor* const> outs) {
  std::list<Tensor> copies;
  std::vector<Operand> checked;
  const auto check = [&] {
    for (std::size_t input = checked.size(); input < operands.size(); ++input) {
      Operand& own = checked.emplace_back(operands[input]);
      if (is_unchecked(own)) {
        own.tensor = &copies.emplace_back(
            check_operand(*own.tensor, program_.tensors[program_.inputs[input]].name));
      }
    }
    return std::span(checked);
  };
  const auto find_known = [&] {
    Key signature = signature_of(operands, true);
    signature << std::vector<int>();  // none is tiled
    return bindings_.find(signature.bytes());
  };
  if (!outs.empty() || !mask_inputs_.empty() || !request_.varying.empty()) {
    return run(check(), outs);
  }
  std::shared_ptr<const Binding> known = find_known();
  if (!known) {
    bind(check());
    known = find_known();
  }
  const StepRunner* step =
      known && known->checked.assumptions.empty() ? known->variant->steps.lone_runner() : nullptr;
  for (std::size_t input = 0; input < operands.size() && step != nullptr; ++input) {
    step = !is_unchecked(operands[input]) || step->checks(program_.inputs[input]) ? step : nullptr;
  }
  try {
    return step != nullptr ? run({known}, operands, outs) : run(check(), outs);
  } catch (const NotCanonical&) {
    return run(check(), outs);
  }
}

std::vector<Tensor> Dispatcher::run(const Bound& bound, std::span<const Operand> operands,
                                    std::span<const Tensor* const> outs) const {
  const Binding* binding = bound.binding.get();
  const lang::Checked& checked = binding->checked;
  std::ranges::for_each(binding->variant->notices, notice_handler.load());
  std::vector<const Tensor*> direct(outs.size());
  for (std::size_t output = 0; output < outs.size(); ++output) {
    const int tensor = request_.outputs[output];
    if (const Tensor* out = outs[output]) {
      const DType dtype = checked.tensors[tensor].dtype;
      // Whether one integer type holds another's values is checked on the values.
      check_out(*out, program_.tensors[tensor].name, checked.shapes[tensor],
                is_integer(dtype) && is_integer(out->dtype()) ? out->dtype() : dtype);
      direct[output] = is_free(*out, dtype, operands, outs) ? out : nullptr;
    }
  }
  Call call = make_call(bound.extents(), operands, binding->variant->plan.tensors.size());
  call.patterns = binding->patterns;
  std::vector<Tensor> results = binding->variant->steps.run(call, direct);
  for (std::size_t output = 0; output < outs.size(); ++output) {
    if (outs[output] != nullptr) {
      const InterruptScope shield(nullptr);  // it may be an operand, which half a copy would ruin
      copy_to_out(results[output], *outs[output], program_.tensors[request_.outputs[output]].name);
      results[output] = *outs[output];
      results[output].values().drop_copies();
    }
  }
  return results;
}

}  // namespace fibril::cpu
