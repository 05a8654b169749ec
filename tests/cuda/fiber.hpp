#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>
#include <memory>

namespace fibril::cuda::model {

/// A function with a stack of its own, which can stop and go on later. All run on one thread.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs the body until it yields or ends. After an end it starts again.
  void resume();
  /// Called by the body.
  void yield();

 private:
  static constexpr std::size_t kStackBytes = std::size_t{64} << 10;
  static void enter();

  std::function<void()> body_;
  std::unique_ptr<std::byte[]> stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  const void* caller_stack_ = nullptr;
  std::size_t caller_bytes_ = 0;
};

}  // namespace fibril::cuda::model
