#pragma once

#include "cpu/nest/schedule.hpp"
#include "cpu/runtime/call.hpp"

namespace fibril::cpu {

/// More tasks than threads even out the threads' speeds, and what entry counts do not predict.
inline constexpr int kTasksPerThread = 8;

/// Where each of `tasks` shares of the nest's split loop starts, and where the last ends. Shares
/// hold about equal numbers of stored entries, and depend on nothing but the operands.
std::vector<std::int64_t> partition(const plan::Plan& plan, const plan::Nest& nest,
                                    const Schedule& schedule, const Call& call, int tasks);

}  // namespace fibril::cpu
