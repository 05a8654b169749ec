#include "cpu/nest/partition.hpp"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.hpp"
#include "plan/cursors.hpp"

namespace fibril::cpu {
namespace {

/// What starting a fiber costs, in entries.
constexpr std::int64_t kFiberWeight = 2;
/// Shares of a vector loop start at multiples of this, so that only the last has a masked tail.
constexpr std::int64_t kVectorMultiple = 64;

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
                                    const Schedule& schedule, const Call& call, int tasks) {
  const std::int64_t extent = split_extent(plan, nest, schedule, call);
  if (tasks == 1) {
    return {0, extent};
  }
  const Tensor* leader = leading_operand(plan, nest, call);
  std::vector<std::int64_t> starts(tasks + 1, extent);
  const int lanes = schedule.slicing ? schedule.slicing->lanes : 1;
  if (leader == nullptr || leader->nnz() == 0) {
    const std::int64_t multiple =
        nest.loops.at(nest.split_index).vectorized ? kVectorMultiple : lanes;
    for (int task = 0; task < tasks; ++task) {
      starts[task] = share_start(extent, task, tasks) / multiple * multiple;
    }
    return starts;
  }
  const Pattern& pattern = *leader->pattern();
  const Level& top = pattern.levels[0];
  const auto weight_before = [&](std::int64_t position) {
    std::int64_t entries = position;
    for (int depth = 1; depth < pattern.format.depth(); ++depth) {
      const Level& level = pattern.levels[depth];
      entries = schedule.slicing && schedule.slicing->repacks
                    ? level.bounds[entries / lanes]
                    : levels::type_of(pattern.format.levels[depth].kind)
                          .count_before(level, entries, pattern.levels[depth - 1].positions);
    }
    return entries + kFiberWeight * position;
  };
  const bool is_full = levels::type_of(pattern.format.levels[0].kind).is_full;
  const auto positions = std::views::iota(std::int64_t{0}, top.positions + 1);
  for (int task = 1; task < tasks; ++task) {
    const std::int64_t weight = share_start(weight_before(top.positions), task, tasks);
    const std::int64_t position = *std::ranges::lower_bound(positions, weight, {}, weight_before);
    if (position < top.positions) {
      starts[task] = is_full ? position / lanes * lanes : top.coordinates[position];
    }
  }
  starts[0] = 0;
  return starts;
}

}  // namespace fibril::cpu
