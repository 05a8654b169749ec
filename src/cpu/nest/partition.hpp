#pragma once

#include "cpu/runtime/call.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// More tasks than threads even out the threads' speeds, and what entry counts do not predict.
inline constexpr int kTasksPerThread = 8;

/// Where each of `tasks` shares of the nest's split loop starts, and where the last ends. Shares
/// hold about equal numbers of stored entries, and depend on nothing but the operands.
std::vector<std::int64_t> partition(const plan::Plan& plan, const plan::Nest& nest,
                                    const Call& call, int tasks);

/// The same for the slices of a sliced matrix.
std::vector<std::int64_t> partition_slices(const Tensor& sliced, int tasks);

}  // namespace fibril::cpu
