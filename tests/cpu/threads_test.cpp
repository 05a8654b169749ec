// `./dev threads` runs these under ThreadSanitizer.

#include <fmt/core.h>

#include <thread>

#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/workloads.hpp"
#include "jit/jit.hpp"

namespace fibril {
namespace {

using testing::Workload;

void on_four_threads(FunctionRef<void(int)> body) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([=] { body(number); });
  }
}

TEST(Threads, ShareAKernelFromItsFirstCall) {
  const testing::ScopedThreads threads(3);
  for (const Workload& workload : testing::workloads()) {
    const Tensor expected = workload.run(*workload.compile());
    jit::forget_compiled_code();
    const auto shared = workload.compile();
    on_four_threads([&](int) {
      for (int call = 0; call < 10; ++call) {
        EXPECT_TRUE(testing::same_entries(workload.run(*shared), expected)) << workload.program;
      }
    });
  }
}

TEST(Threads, CompileAndReleaseCodeAtOnce) {
  const testing::ScopedThreads threads(3);
  const Tensor ones = Tensor::full({300'000}, 1.0);  // a large block, as is each result
  on_four_threads([&](int thread) {
    for (int step = 0; step < 6; ++step) {
      const int number = thread + step;  // others compile it too
      const Workload workload{fmt::format("y(i) = x(i) + {}", number), {ones}};
      EXPECT_EQ(workload.run(*workload.compile()).values().as<double>()[299'999], 1 + number);
      jit::forget_compiled_code();
    }
  });
}

struct Stop {};

TEST(Threads, AnInterruptStopsItsOwnCallAlone) {
  const testing::ScopedThreads threads(3);
  const Tensor line = random_tensor({100'000}, DType::Float64, 1);
  const Workload endless{"t = sum(i, sum(j, sum(k, abs(x(i) * x(j) - x(k)))))", {line}};
  const Workload brief = testing::workloads()[0];
  const Tensor expected = brief.run(*brief.compile());
  std::atomic<int> stopped{0};
  on_four_threads([&](int thread) {
    if (thread < 2) {
      const InterruptScope scope([] { throw Stop(); });
      EXPECT_THROW(std::ignore = endless.run(*endless.compile()), Stop);
      ++stopped;
      return;
    }
    const auto kernel = brief.compile();
    while (stopped < 2) {
      EXPECT_TRUE(testing::same_entries(brief.run(*kernel), expected));
    }
  });
}

TEST(Threads, ACallerWithNoTaskLeftStillStopsItsWorkers) {
  const InterruptScope scope([] { throw Stop(); });
  std::atomic<bool> has_begun{false};
  const auto task = [&](std::int64_t, int worker) {
    if (worker > 0) {
      has_begun = true;
    }
    while (worker == 0 ? !has_begun : !is_interrupted()) {
      std::this_thread::yield();
    }
  };
  EXPECT_THROW(parallel_for(2, 2, task), Stop);
}

}  // namespace
}  // namespace fibril
