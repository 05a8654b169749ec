#include "cpu/nest/partition.hpp"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.hpp"
#include "plan/cursors.hpp"
#include "tensor/entries.hpp"

namespace fibril::cpu {
namespace {

/// What starting a fiber costs, in entries.
constexpr std::int64_t kFiberWeight = 2;
/// Shares of a vector loop start at multiples of this, so that only the last has a masked tail.
constexpr std::int64_t kVectorMultiple = 64;

/// Splits the positions [0, count) evenly by `weight_before`, which rises.
template <class Weight>
std::vector<std::int64_t> split_by_weight(std::int64_t count, int tasks,
                                          const Weight& weight_before) {
  std::vector<std::int64_t> starts(tasks + 1, count);
  const auto positions = std::views::iota(std::int64_t{0}, count + 1);
  for (int task = 0; task < tasks; ++task) {
    const std::int64_t weight = share_start(weight_before(count), task, tasks);
    starts[task] = *std::ranges::lower_bound(positions, weight, {}, weight_before);
  }
  return starts;
}

/// The largest sparse operand whose first level the split loop runs over.
const Tensor* leading_operand(const plan::Plan& plan, const plan::Nest& nest, const Call& call) {
  const Tensor* largest = nullptr;
  for (const plan::Cursor& cursor : nest.cursors) {
    const lang::Node& access = *cursor.access;
    const Tensor* tensor = call.tensors[access.id];
    if (access.fits[tensor->format().levels[0].mode] == lang::Fit::Exact &&
        plan::subscript_at(plan, access, 0)->id == nest.split_index &&
        (largest == nullptr || tensor->nnz() > largest->nnz())) {
      largest = tensor;
    }
  }
  return largest;
}

}  // namespace

std::vector<std::int64_t> partition(const plan::Plan& plan, const plan::Nest& nest,
                                    const Call& call, int tasks) {
  const std::int64_t extent =
      nest.split_index < 0 ? 0 : call.extents[plan.indices[nest.split_index].origin];
  if (tasks == 1) {
    return {0, extent};
  }
  const Tensor* leader = leading_operand(plan, nest, call);
  std::vector<std::int64_t> starts(tasks + 1, extent);
  if (leader == nullptr || leader->nnz() == 0) {
    const std::int64_t multiple = nest.loops.at(nest.split_index).vectorized ? kVectorMultiple : 1;
    for (int task = 0; task < tasks; ++task) {
      starts[task] = share_start(extent, task, tasks) / multiple * multiple;
    }
    return starts;
  }
  const Pattern& pattern = *leader->pattern();
  const Level& top = pattern.levels[0];
  const std::vector<std::int64_t> positions =
      split_by_weight(top.positions, tasks, [&](std::int64_t position) {
        return first_entry_below(pattern, 0, position) + kFiberWeight * position;
      });
  const bool is_dense = pattern.format.levels[0].kind == LevelKind::Dense;
  for (int task = 1; task < tasks && positions[task] < top.positions; ++task) {
    starts[task] = is_dense ? positions[task] : top.coordinates[positions[task]];
  }
  starts[0] = 0;
  return starts;
}

std::vector<std::int64_t> partition_slices(const Tensor& sliced, int tasks) {
  const IndexArray& starts = sliced.pattern()->levels[1].bounds;
  const std::int64_t slices = starts.size() - 1;
  if (tasks == 1) {
    return {0, slices};
  }
  const std::int64_t lanes = sliced.pattern()->levels[0].positions / slices;
  return split_by_weight(slices, tasks, [&](std::int64_t slice) {
    return starts[slice] + kFiberWeight * lanes * slice;
  });
}

}  // namespace fibril::cpu
