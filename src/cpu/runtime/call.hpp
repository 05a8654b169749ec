#pragma once

#include <atomic>
#include <chrono>
#include <exception>

#include "lang/check.hpp"

namespace fibril::cpu {

/// A list of stretches of memory, which ends with an empty one.
struct alignas(32) Ahead {
  const std::byte* next = nullptr;
  std::int64_t bytes = 0;
  const Ahead* rest = nullptr;
};

/// One run of a plan.
struct Call {
  const lang::Program& program;
  const std::vector<std::int64_t>& extents;  ///< exact, by the program's index
  std::vector<const Tensor*> tensors;        ///< by the plan's number; null until made
  Ahead* ahead = nullptr;  ///< in a region: what its kernels fetch into the cache as they go
  /// By the plan's number, or empty: the pattern of a dense result, if it is known to fit.
  std::span<const std::shared_ptr<const Pattern>> patterns;
};

/// Thrown by a step that finds an unchecked operand's coordinates out of range or out of order.
struct NotCanonical : std::exception {};

/// Adds the time for which it lives to a total.
class Stopwatch {
 public:
  explicit Stopwatch(std::atomic<double>& seconds) : seconds_(seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<double>& seconds_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace fibril::cpu
