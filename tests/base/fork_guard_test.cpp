#include "base/fork_guard.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace fibril {
namespace {

TEST(ForkGuard, AChildNeverInheritsATakenLock) {
  std::mutex mutex;
  std::atomic<bool> is_taken{false};
  std::thread holder([&] {
    const ForkGuard guard;
    const std::lock_guard lock(mutex);
    is_taken = true;
    is_taken.notify_one();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const ForkGuard nested;
  });
  is_taken.wait(false);
  const pid_t child = fork();
  if (child == 0) {
    const ForkGuard guard;
    _exit(mutex.try_lock() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  holder.join();
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace fibril
