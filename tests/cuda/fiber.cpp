#include "cuda/fiber.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace fibril::cuda::model {
namespace {

Fiber* resumed = nullptr;

// AddressSanitizer must be told which stack is in use.
#ifdef __SANITIZE_ADDRESS__
constexpr auto leave_for = __sanitizer_start_switch_fiber;
constexpr auto arrive = __sanitizer_finish_switch_fiber;
#else
void leave_for(void** /*frames*/, const void* /*stack*/, std::size_t /*bytes*/) {}
void arrive(void* /*frames*/, const void** /*left_stack*/, std::size_t* /*left_bytes*/) {}
#endif

/// `swapcontext`, which AddressSanitizer would intercept, to warn and to wipe the stack's checks.
void jump(ucontext_t& from, const ucontext_t& to) {
  volatile bool is_back = false;
  getcontext(&from);
  if (!is_back) {
    is_back = true;
    setcontext(&to);
  }
}

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(std::make_unique_for_overwrite<std::byte[]>(kStackBytes)) {
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.get();
  own_.uc_stack.ss_size = kStackBytes;
  makecontext(&own_, &enter, 0);
}

void Fiber::enter() {
  Fiber& self = *resumed;
  arrive(nullptr, &self.caller_stack_, &self.caller_bytes_);
  while (true) {
    self.body_();
    self.yield();
  }
}

void Fiber::resume() {
  resumed = this;
  void* frames = nullptr;
  leave_for(&frames, stack_.get(), kStackBytes);
  jump(caller_, own_);
  arrive(frames, nullptr, nullptr);
}

void Fiber::yield() {
  void* frames = nullptr;
  leave_for(&frames, caller_stack_, caller_bytes_);
  jump(own_, caller_);
  arrive(frames, &caller_stack_, &caller_bytes_);
}

}  // namespace fibril::cuda::model
