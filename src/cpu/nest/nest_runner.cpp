#include "cpu/nest/nest_runner.hpp"

#include <algorithm>
#include <utility>

#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/nest/assembly.hpp"
#include "cpu/nest/list.hpp"
#include "cpu/nest/partition.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/partials.hpp"
#include "cpu/runtime/tasks.hpp"
#include "plan/cursors.hpp"
#include "tensor/arrays.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {
namespace {

/// Cycles to clear one value of a private result and to add it in afterwards.
constexpr double kPrivateValueCycles = 2;
constexpr std::int64_t kPrefillGrain = 1 << 16;

/// An operand's first levels as those of a result, whose other levels are dense.
std::shared_ptr<const Pattern> adopt_pattern(const Tensor& operand, const Format& format,
                                             Shape shape) {
  std::shared_ptr<const Pattern> own = operand.with_own_pattern().pattern();
  if (own->format == format && own->shape == shape) {
    return own;
  }
  std::vector<Level> levels(own->levels.begin(), own->levels.begin() + plan::sparse_depth(format));
  for (const LevelFormat& level : std::span(format.levels).subspan(levels.size())) {
    levels.push_back(
        {shape[level.mode], saturating_multiply(levels.back().positions, shape[level.mode])});
  }
  return std::make_shared<Pattern>(Pattern{std::move(shape), format, std::move(levels)});
}

}  // namespace

const CompiledKernel& NestRunner::kernel(Pass pass) const {
  return kernels_[static_cast<std::size_t>(pass)].get(
      [&] { return lower(plan, nest, schedule, pass); }, compile_seconds_);
}

void NestRunner::prefill(std::byte* values, std::int64_t count) const {
  if (const std::optional<Scalar>& value = schedule.prefill) {
    parallel_ranges(count, kPrefillGrain, [&](std::int64_t begin, std::int64_t end) {
      fill_items(values + begin * size_of(value->dtype()), end - begin, *value);
    });
  }
}

bool NestRunner::splits_a_reduction() const {
  return nest.assembly != plan::Assembly::List &&
         std::ranges::count(nest.indices, nest.split_index) == 0;
}

/// When tasks meet in the same entries, each gets a result of its own, and so there are few. So are
/// those that each look at all of a scatter's subscripts. Those of a recurrence take a piece of
/// every row, and memory streams only in long pieces.
int NestRunner::count_tasks() const {
  if (nest.split_index < 0 || nest.cycles < 2 * plan.target.task_cycles) {
    return 1;
  }
  const double private_cycles =
      splits_a_reduction() ? kPrivateValueCycles * plan.tensors[nest.tensor].entries() : 0;
  const bool are_few = nest.state || (!nest.indices.empty() &&
                                      (splits_a_reduction() || nest.split_index != nest.outer[0]));
  return cpu::count_tasks(plan.target, nest.cycles / (1 + private_cycles / plan.target.task_cycles),
                          are_few ? 1 : kTasksPerThread);
}

Tensor NestRunner::make_result(const Call& call, int tensor) const {
  const lang::TensorType& type = plan.types[tensor];
  const Format& format = plan.tensors[tensor].format;

  if (nest.assembly == plan::Assembly::SharedPattern) {
    const Tensor& operand = *call.tensors[nest.cursors[nest.shared_cursor].access->id];
    const std::shared_ptr<const Pattern> pattern =
        adopt_pattern(operand, format, result_shape(plan, tensor, call));
    return {pattern, Buffer::allocate(pattern->levels.back().positions, size_of(type.dtype)),
            type.fill};
  }
  return dense_result(plan, tensor, call, nullptr);
}

void NestRunner::run_in_place(const Call& call, Launch& launch, std::int64_t count) const {
  prefill(launch.values[0], count);
  if (launch.tasks() == 1 || !splits_a_reduction()) {
    run_tasks(kernel(Pass::Fill), call, launch);
    return;
  }
  const Op op = nest.scatter.value_or(nest.body->op);
  const DType dtype = nest.stored_type();
  std::vector<Buffer> partials;
  for (int task = 1; task < launch.tasks(); ++task) {
    launch.values.push_back(partials.emplace_back(Buffer::allocate(count, size_of(dtype))).data());
    fill_items(launch.values.back(), count, identity_of(op, dtype));
  }
  launch.private_values = true;
  run_tasks(kernel(Pass::Fill), call, launch);
  combine_partials(op, dtype, launch.values, count);
}

void NestRunner::run_rows(const Call& call, std::span<const std::int64_t> rows,
                          std::span<const std::optional<Tensor>> results) const {
  Launch launch{{rows.begin(), rows.end()}, true};
  launch.starts.push_back(0);
  for (const std::optional<Tensor>& result : results) {
    launch.values.push_back(result.value().values().data());
  }
  constexpr std::size_t kRowsToShare = 32;
  std::optional<OneThread> alone;
  if (rows.size() < kRowsToShare) {
    alone.emplace();
  }
  run_tasks(kernel(Pass::Fill), call, launch);
}

void NestRunner::run(Call& call, std::span<const Tensor* const> outs,
                     std::span<std::optional<Tensor>> results) const {
  if (nest.cycles >= plan.target.task_cycles) {
    check_interrupt();
  }
  const int tasks = count_tasks();
  if (tasks == 1 && results.size() == 1 && nest.assembly <= plan::Assembly::SharedPattern &&
      !nest.scatters_wide && kernel(Pass::Fill).kernel.scratch.empty()) {
    const Tensor& made =
        results[0].emplace(outs[0] != nullptr ? *outs[0] : make_result(call, nest.tensor));
    const std::int64_t count = made.nnz();
    prefill(made.values().data(), count);
    if (count == 0 || run_whole(kernel(Pass::Fill), call, made.values().data(),
                                split_extent(plan, nest, schedule, call))) {
      return;
    }
  }
  Launch launch{partition(plan, nest, schedule, call, tasks)};
  if (nest.assembly == plan::Assembly::Append) {
    results[0] = assemble(*this, call, launch);
    return;
  }
  if (nest.assembly == plan::Assembly::List) {
    results[0] = assemble_list(*this, call, launch);
    return;
  }
  std::int64_t count = 0;
  for (std::size_t result = 0; result < results.size(); ++result) {
    const Tensor& made = results[result].emplace(
        outs[result] != nullptr ? *outs[result] : make_result(call, results_[result]));
    launch.values.push_back(made.values().data());
    count = result == 0 ? made.nnz() : count;
  }
  if (count == 0) {
    return;
  }
  if (nest.scatters_wide) {
    const Buffer totals = Buffer::allocate(count, size_of(nest.stored_type()));
    std::byte* values = std::exchange(launch.values[0], totals.data());
    run_in_place(call, launch, count);
    round_totals(nest.body->dtype, totals.data(), values, count);
  } else {
    run_in_place(call, launch, count);
  }
}

}  // namespace fibril::cpu
