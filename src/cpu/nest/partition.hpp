#pragma once

#include "cpu/nest/schedule.hpp"
#include "cpu/runtime/call.hpp"

namespace fibril::cpu {

/// Where the split loop ends. One over repacked rows counts their places.
inline std::int64_t split_extent(const plan::Plan& plan, const plan::Nest& nest,
                                 const Schedule& schedule, const Call& call) {
  if (schedule.slicing) {
    return call.tensors[schedule.slicing->tensor]->pattern()->levels[0].positions;
  }
  return nest.split_index < 0 ? 0 : call.extents[plan.indices[nest.split_index].origin];
}

/// More tasks than threads even out the threads' speeds, and what entry counts do not predict.
inline constexpr int kTasksPerThread = 8;

/// Where each of `tasks` shares of the nest's split loop starts, and where the last ends. Shares
/// hold about equal numbers of stored entries, and depend on nothing but the operands.
std::vector<std::int64_t> partition(const plan::Plan& plan, const plan::Nest& nest,
                                    const Schedule& schedule, const Call& call, int tasks);

}  // namespace fibril::cpu
