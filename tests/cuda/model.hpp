#pragma once

// A GPU on one CPU thread. A seed decides the order in which blocks start, how fast each warp runs,
// and when each posted word becomes visible.

#include "base/function_ref.hpp"
#include "cuda/model_thread.hpp"

namespace fibril::cuda::model {

struct Schedule {
  std::uint64_t seed = 0;
  int resident_blocks = 4;
};

struct Grid {
  std::int64_t blocks;
  int threads;
  std::size_t shared_bytes;
};

/// Gives how often a warp paused. Throws on a deadlock, divergent lanes or a misaligned vector.
std::int64_t launch(const Grid& grid, const Schedule& schedule,
                    FunctionRef<void(Thread&, void* shared)> kernel);

template <class Kernel, class Job, class... Others>
std::int64_t run(const Schedule& schedule, const Job& job, Others... others) {
  using Shared = typename Kernel::Shared;
  return launch({Kernel::blocks_for(job), Kernel::kThreads, sizeof(Shared)}, schedule,
                [&](Thread& thread, void* shared) {
                  Kernel::run(thread, *static_cast<Shared*>(shared), job, others...);
                });
}

}  // namespace fibril::cuda::model
