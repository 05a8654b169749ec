// A dense program as the body of a loop, such as one step of an LSTM. The plan, the code, the tasks
// and the packed weights are found once, and each run only moves the addresses of the operands.

#pragma once

#include <bit>

#include "base/arithmetic.hpp"
#include "cpu/nest/lower.hpp"
#include "cpu/runtime/dispatcher.hpp"
#include "cpu/runtime/step_runner.hpp"

namespace fibril::cpu {

/// A dense operand or result of a `RepeatedCall`, as it moves from run to run.
struct Series {
  Tensor first;                     ///< what the first run sees
  std::int64_t step = 0;            ///< items from one run's values to the next's
  std::int64_t period = kMaxInt64;  ///< runs after which it is back at `first`
  /// Of an operand that never changes: where its packed copies stay for later calls.
  Repacked* store = nullptr;
};

/// This processor, for the dispatcher of a `RepeatedCall`.
plan::Target repeating_target();

/// One thread at a time may run it.
class RepeatedCall {
 public:
  /// `series` has the program's inputs in order, and then its outputs. Each output must have its
  /// statement's shape and type, and overlap nothing else in its run. Only a plan of one product or
  /// nest with contiguous outputs is set up once. Any other is run by `Dispatcher::run` each time.
  RepeatedCall(Dispatcher& dispatcher, std::vector<Series> series);

  /// Runs the program, and moves every series on.
  void run();

  /// Puts every series back at its first.
  void rewind();

 private:
  /// Where one series is.
  struct Position {
    int tensor = 0;  ///< the plan's number for it
    std::int64_t runs = 0;
  };

  void run_unbound() const;

  Dispatcher& dispatcher_;
  std::vector<Series> series_;
  std::vector<Position> positions_;
  std::vector<std::byte*> values_;  // by the plan's number
  std::shared_ptr<const StepRunner> runner_;
  BoundStep step_;
};

/// Points those of a kernel's arguments that are values of dense operands to `values`.
inline void move_operands(std::span<const Argument> arguments, std::span<std::byte* const> values,
                          Slot* slots) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at].kind == Argument::Kind::Values) {
      slots[at].word = std::bit_cast<std::int64_t>(values[arguments[at].id]);
    }
  }
}

}  // namespace fibril::cpu
