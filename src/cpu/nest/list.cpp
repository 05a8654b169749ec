#include "cpu/nest/list.hpp"

#include "cpu/nest/coiterate.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/store.hpp"
#include "cpu/runtime/memory.hpp"
#include "levels/indices.hpp"
#include "scan/offsets.hpp"
#include "tensor/entries.hpp"

namespace fibril::cpu {
namespace {

DType coordinate_type(const plan::Plan& plan, int index) {
  return plan::most_values(plan, {&index, 1}) <= static_cast<double>(kMaxInt32) ? DType::Int32
                                                                                : DType::Int64;
}

}  // namespace

void emit_list(Emitter& emitter, Scope& start, Pass pass) {
  const plan::Nest& nest = emitter.nest;
  const Value slot = emitter.slot({Argument::Kind::Entries});
  const ir::Variable count = emitter.builder.variable(ir::load(slot, ir::kInt64), "terms");
  const auto list = [&](Scope& scope) {
    const Term term = evaluate(emitter, nest.body, scope);
    report_fault(emitter, scope, term.fault);
    store_number(ir::offset(emitter.pointer({Argument::Kind::ResultValues}), count.get(),
                            size_of(nest.body->dtype)),
                 term.parts[0]);
    for (int mode = 0; mode < std::ssize(nest.indices); ++mode) {
      const int index = nest.indices[mode];
      ir::Array{emitter.pointer({Argument::Kind::ResultCoordinates, 0, mode}),
                coordinate_type(emitter.plan, index)}
          .set(count.get(), scope.at.at(index));
    }
  };
  emit_loops(emitter, nest.outer, nest.body, start, [&](Scope& scope) {
    emitter.builder.when(has_entry(emitter, scope), [&] {
      if (pass == Pass::Fill) {
        list(scope);
      }
      count.add(1);
    });
  });
  store(slot, count.get());
}

Tensor assemble_list(const NestRunner& runner, const Call& call, Launch& launch) {
  const plan::Plan& plan = runner.plan;
  const plan::Nest& nest = runner.nest;
  launch.entries.assign(launch.tasks(), 0);
  launch.values = {nullptr};
  run_tasks(runner.kernel(Pass::Count), call, launch);
  Entries terms{.shape = result_shape(plan, nest.tensor, call),
                .count = scan::exclusive_sum(launch.entries, launch.entries),
                .dtype = nest.body->dtype};
  terms.values = Buffer::allocate(terms.count, size_of(terms.dtype));
  std::vector<Level> lists;
  lists.reserve(nest.indices.size());
  for (const int index : nest.indices) {
    lists.push_back({.coordinates = terms.coordinates.emplace_back(
                         allocate_indices(terms.count, coordinate_type(plan, index)))});
  }
  launch.levels = lists;
  launch.values = {terms.values.data()};
  run_tasks(runner.kernel(Pass::Fill), call, launch);
  const bool is_least = nest.scatter == Op::Min || nest.scatter == Op::And;
  const Duplicates rule = nest.scatter == Op::Add ? Duplicates::Sum
                          : is_least              ? Duplicates::Min
                                                  : Duplicates::Max;
  return pack(terms, plan.tensors[nest.tensor].format, plan.types[nest.tensor].fill, {rule, true});
}

}  // namespace fibril::cpu
