// A variant's steps in words or as code.

#include "cpu/runtime/explain.hpp"

#include <fmt/format.h>

#include <list>

#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/variant.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {
namespace {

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

std::string explain_form(const SweepForm& form) {
  const brgemm::Tiling& tiling = form.tiling;
  const auto how = [](Source source) {
    return source == Source::Packed ? "packed" : "read in place";
  };
  return fmt::format(
      "  on this processor: tiles of {} x {}; the first operand is {}, and the second {}{}\n",
      tiling.strips.height, tiling.panels > 0 ? tiling.width : tiling.ragged,
      form.has_masks ? "read through windows" : how(form.a), how(form.b),
      form.scatters ? "; stored item by item" : "");
}

std::string explain_code(const Kernel& kernel, Stage stage) {
  return explain_code(kernel.function, stage);
}

/// Gives `call` the dense results of a step, with their strides and no values.
void add_stand_ins(const plan::Plan& plan, const plan::Step& step, Call& call,
                   std::map<int, Shape>& shapes, std::list<Tensor>& stand_ins) {
  Shape shape;
  if (const auto* nest = std::get_if<plan::Nest>(&step)) {
    shape = result_shape(plan, *nest, call);
  } else {
    const int source = std::get<plan::Conversion>(step).source;
    shape = shapes.contains(source) ? shapes[source] : call.tensors[source]->shape();
  }
  for (const int tensor : plan::results_of(step)) {
    shapes[tensor] = shape;
    if (const Format& format = plan.tensors[tensor].format; format.is_dense()) {
      call.tensors[tensor] =
          &stand_ins.emplace_back(dense_pattern(shape, format), Buffer(), plan.types[tensor].fill);
    }
  }
}

}  // namespace

std::string explain_code(const ir::Function& function, Stage stage) {
  if (stage == Stage::Loops) {
    return ir::print(function);
  }
  return stage == Stage::Llvm ? jit::llvm_text(function) : jit::assembly_text(function);
}

std::string Variant::explain(Call call, Stage stage) const {
  const std::vector<std::string> descriptions = plan::explain(plan_);
  std::map<int, Shape> shapes;
  std::list<Tensor> stand_ins;
  std::string text;
  for (std::size_t number = 0; number < steps_.size(); ++number) {
    const Step& step = steps_[number];
    const NestRunner* runner = step.runner.get();
    const std::string heading = (stage == Stage::Assembly ? "# " : "; ") +
                                descriptions[number].substr(0, descriptions[number].find('\n'));
    const auto code_of = [&](Pass pass) {
      return explain_code(lower(plan_, runner->nest, runner->schedule, pass), stage);
    };
    if (stage != Stage::Plan && runner != nullptr &&
        runner->nest.assembly == plan::Assembly::Append) {
      text += heading + " (counting)\n" + code_of(Pass::Count);
    }
    text += stage == Stage::Plan ? descriptions[number] : heading + "\n";
    if (runner != nullptr) {
      text += stage == Stage::Plan ? explain_schedule(*runner) : code_of(Pass::Fill);
    } else if (step.scan) {
      const scan::Form form = step.scan->form_for(call);
      text += stage == Stage::Plan
                  ? fmt::format("  on this processor: vectors of {} run {}\n", form.lanes,
                                form.is_along_time() ? "along the scan" : "across it")
                  : explain_code(lower_scan(plan_, std::get<plan::Nest>(*step.step), form,
                                            scan::Pass::Direct),
                                 stage);
    } else if (step.product) {
      const SweepForm form = step.product->form_for(call);
      text += stage == Stage::Plan
                  ? explain_form(form)
                  : explain_code(lower_sweep(plan_, step.product->nest, form), stage);
    }
    add_stand_ins(plan_, *step.step, call, shapes, stand_ins);
  }
  return stage == Stage::Plan
             ? text +
                   "Sizes are rounded, since one plan serves all operands of about these sizes.\n"
             : text;
}

}  // namespace fibril::cpu
