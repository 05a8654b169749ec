#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "fibril/threads.hpp"

namespace fibril {

/// Runs `body(task, worker)` for every task in [0, tasks), on at most `workers` threads, and
/// rethrows the exception of the lowest task that threw. `worker` is below `workers`, and no two
/// running tasks share one. Which worker gets which task depends on timing, so results must not.
/// A nested call, or one made while the pool serves another caller, stays on the calling thread.
void parallel_for(std::int64_t tasks, int workers, FunctionRef<void(std::int64_t, int)> body);

/// While it lives, `num_threads` is 1 on this thread.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  bool was_alone_;
};

/// Splits [0, count) evenly and runs `body(begin, end)` on each part. No part is under `grain`.
void parallel_ranges(std::int64_t count, std::int64_t grain,
                     FunctionRef<void(std::int64_t, std::int64_t)> body);

}  // namespace fibril
