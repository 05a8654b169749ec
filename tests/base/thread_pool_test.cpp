#include "base/thread_pool.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/refusals.hpp"
#include "support/tensors.hpp"

namespace fibril {
namespace {

/// Whether every task runs once, and no two at a time on one worker.
bool runs_each_task_once(std::int64_t tasks, int workers) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<bool>> busy(workers);
  std::atomic<bool> shared_a_worker{false};
  parallel_for(tasks, workers, [&](std::int64_t task, int worker) {
    if (busy.at(worker).exchange(true)) {
      shared_a_worker = true;
    }
    ++runs[task];
    busy[worker] = false;
  });
  return !shared_a_worker &&
         std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

/// Whether two tasks were ever running at once.
bool runs_in_parallel() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  std::atomic<int> started{0};
  std::atomic<int> met{0};
  parallel_for(2, 2, [&](std::int64_t, int) {
    ++started;
    while (started < 2 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    met += started == 2 ? 1 : 0;
  });
  return met == 2;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int round = 0; round < 500; ++round) {
    ASSERT_TRUE(runs_each_task_once(round % 37, 1 + round % 5));
  }
  EXPECT_TRUE(runs_in_parallel());
}

TEST(ThreadPool, RethrowsTheErrorOfTheLowestTaskAndGoesOn) {
  for (int workers = 1; workers <= 4; ++workers) {
    EXPECT_TRUE(testing::refuses(ErrorKind::Value, "task 17", [&] {
      parallel_for(100, workers, [](std::int64_t task, int) {
        if (task >= 17) {
          throw Error(ErrorKind::Value, "task " + std::to_string(task));
        }
      });
    }));
  }
  EXPECT_TRUE(runs_in_parallel());
}

TEST(ThreadPool, KeepsANestedCallOnItsThread) {
  std::atomic<int> stayed{0};
  parallel_for(4, 4, [&](std::int64_t, int) {
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(5, 4,
                 [&](std::int64_t, int) { stayed += std::this_thread::get_id() == outer ? 1 : 0; });
  });
  EXPECT_EQ(stayed, 20);
}

TEST(ThreadPool, ServesConcurrentCallers) {
  std::atomic<int> right{0};
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int round = 0; round < 200; ++round) {
        right += runs_each_task_once(50, 3) ? 1 : 0;
      }
    });
  }
  for (std::thread& caller : callers) {
    caller.join();
  }
  EXPECT_EQ(right, 800);
}

TEST(ThreadPool, WorksInAForkedChild) {
  ASSERT_TRUE(runs_in_parallel());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(runs_in_parallel() && runs_each_task_once(100, 3) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(runs_in_parallel());
}

TEST(ThreadPool, SplitsARangeIntoPartsOfAtLeastTheGrain) {
  const testing::ScopedThreads threads(4);
  for (const std::int64_t count : {10, 19, 20, 39, 1001}) {
    std::vector<int> visits(count);
    parallel_ranges(count, 10, [&](std::int64_t begin, std::int64_t end) {
      EXPECT_GE(end - begin, 10);
      std::for_each(visits.begin() + begin, visits.begin() + end, [](int& visit) { ++visit; });
    });
    EXPECT_EQ(std::ranges::count(visits, 1), count);
  }
  EXPECT_TRUE(testing::refuses(ErrorKind::Value, "from 1 to", [] { set_num_threads(0); }));
}

}  // namespace
}  // namespace fibril
