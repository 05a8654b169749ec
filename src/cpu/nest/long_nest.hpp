#pragma once

#include "ir/polls.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// Whether a nest's code should poll for interrupts. Tests that shrink a target's tasks shrink this
/// limit with them.
inline bool is_long(const plan::Plan& plan, const plan::Nest& nest) {
  return nest.cycles / plan.target.task_cycles >= ir::kCyclesToPoll / plan::Target().task_cycles;
}

}  // namespace fibril::cpu
