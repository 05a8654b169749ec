#include "cpu/scan/scan_nest.hpp"

#include <algorithm>
#include <array>

#include "cpu/nest/expression.hpp"
#include "cpu/nest/long_nest.hpp"
#include "cpu/nest/store.hpp"
#include "ir/polls.hpp"
#include "ir/record.hpp"

namespace fibril::cpu {

ScanAxes::ScanAxes(const plan::Plan& plan, const plan::Nest& nest) : time(nest.scan->id) {
  // Those of extent 1 go first, so that the innermost axes are real ones.
  for (const bool is_long : {false, true}) {
    std::ranges::copy_if(nest.outer, std::back_inserter(outer),
                         [&](int index) { return (plan.extents[index] != 1) == is_long; });
  }
  const auto take_last = [&] {
    const int index = outer.back();
    outer.pop_back();
    return index;
  };
  channel = outer.back() == time || plan.extents[outer.back()] == 1 ? -1 : take_last();
  lines_are_inner = outer.back() != time;
  std::erase(outer, time);
  line = outer.empty() ? -1 : take_last();
}

scan::Form scan_form(const plan::Plan& plan, const plan::Nest& nest, std::int64_t channels) {
  const lang::Node& node = *nest.scan;
  scan::Form form(
      {node.kind == lang::Kind::Scan ? scan::Rule::Plain : scan::Rule::Linear, node.op, node.dtype},
      plan.target.unit, channels);
  // A region's tile may have a single channel, and its steps still lie apart.
  if (channels == 1 && ScanAxes(plan, nest).channel >= 0) {
    form.lanes = form.ragged = 1;
  }
  return form;
}

Kernel lower_scan(const plan::Plan& plan, const plan::Nest& nest, const scan::Form& form,
                  scan::Pass pass) {
  const Schedule none;
  Emitter emitter(plan, nest, none);
  const ScanAxes axes(plan, nest);
  const Value work = emitter.builder.parameter(1);
  const ir::Array coordinates{ir::Record<scan::Work>(work)[&scan::Work::outer], DType::Int64, true};
  Scope outside;
  for (int axis = 0; axis < std::ssize(axes.outer); ++axis) {
    outside.bind(axes.outer[axis], coordinates[axis]);
  }
  const auto scope_at = [&](const scan::Site& site) {
    Scope scope = outside;
    for (const auto& [index, value] :
         {std::pair(axes.time, site.time), {axes.line, site.line}, {axes.channel, site.channel}}) {
      if (index >= 0) {
        scope.bind(index, value);
      }
    }
    const int ramp = form.is_along_time() ? axes.time : axes.channel;
    if (site.lanes > 1) {
      scope.lanes = {.width = site.lanes,
                     .varying = lang::IndexSet(std::array{ramp}),
                     .ramp = ramp,
                     .tail = site.mask,
                     .tail_count = site.count};
    }
    return scope;
  };
  const auto read = [&](const scan::Site& site) {
    Scope scope = scope_at(site);
    const std::vector<Expr>& operands = nest.scan->operands;
    const Number link = operands.size() == 1 ? form.algebra.identity(1).link
                                             : evaluate(emitter, operands[0], scope).parts[0];
    return scan::Element{link, evaluate(emitter, operands.back(), scope).parts[0]};
  };
  const auto initial = [&](const scan::Site& site) {
    Scope scope = scope_at(site);
    const Expr given = initial_of(*nest.scan);
    return given ? evaluate(emitter, given, scope).parts[0]
                 : form.algebra.identity(site.lanes).term;
  };
  const auto write = [&](const scan::Site& site, const Number& number) {
    Scope scope = scope_at(site);
    scope.known[nest.scan.get()] = {{number}};
    store_results(emitter, scope, dense_position(emitter, scope, 0, 0));
  };
  emit_scan(emitter.builder, form, pass, work, {read, initial, write, [](const scan::Site&) {}});
  Kernel kernel = emitter.finish();
  if (pass == scan::Pass::Direct && is_long(plan, nest)) {
    kernel.function = ir::with_polls(kernel.function, ir::OpenLoops::Long);
  }
  return kernel;
}

}  // namespace fibril::cpu
