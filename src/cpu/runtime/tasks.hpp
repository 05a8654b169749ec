// How many threads a piece of work is worth.

#pragma once

#include <algorithm>

#include "fibril/threads.hpp"
#include "plan/target.hpp"

namespace fibril::cpu {

/// For work of about `cycles`, and at most `per_thread` for each thread. More than one for each
/// evens out their speeds, and is then a multiple of their number.
inline int count_tasks(const plan::Target& target, double cycles, int per_thread) {
  const int threads = num_threads();
  const auto tasks = static_cast<int>(
      std::clamp<double>(cycles / target.task_cycles, 1, threads == 1 ? 1 : threads * per_thread));
  return tasks > threads ? tasks - tasks % threads : tasks;
}

inline int count_workers(const plan::Target& target, double cycles) {
  return count_tasks(target, cycles, 1);
}

}  // namespace fibril::cpu
