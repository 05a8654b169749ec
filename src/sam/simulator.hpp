// Steps a graph's blocks cycle by cycle. A token takes one cycle on each edge.

#pragma once

#include <array>
#include <deque>
#include <map>

#include "base/function_ref.hpp"
#include "sam/memory.hpp"

namespace fibril::sam {

class Trace;

struct BlockCounts {
  std::int64_t tokens = 0;
  std::int64_t busy = 0;
  std::int64_t stalled = 0;
  std::int64_t deepest_queue = 0;
};

class Simulator {
 public:
  /// `operands` follows the graph's. Queues are unbounded without a `depth`.
  Simulator(const Graph& graph, std::vector<Memory> operands, std::optional<std::int64_t> depth,
            bool skips);

  /// Returns the cycles until the last writer was done. Refuses to go on from a deadlock.
  std::int64_t run(FunctionRef<void(std::int64_t)> progress, Trace* trace = nullptr);

  [[nodiscard]] BlockCounts counts(int node) const;
  [[nodiscard]] const Memory& result() const { return result_; }

 private:
  struct State {
    Block* block = nullptr;
    bool is_awake = true;
    Activity activity = Activity::Waiting;
    std::int64_t since = 0;                ///< the cycle of its last step
    std::array<std::int64_t, 3> cycles{};  ///< before that, by activity

    void count_until(std::int64_t cycle) {
      cycles[static_cast<std::size_t>(activity)] += cycle - since;
      since = cycle;
    }
  };

  BlockPointer make_block(const Node& node, int number);
  void choose_hints();
  [[nodiscard]] bool is_finished() const;
  [[noreturn]] void report_deadlock(std::int64_t cycle) const;

  const Graph& graph_;
  std::vector<Memory> operands_;
  Memory result_;
  std::size_t written_levels_ = 0;
  std::deque<LevelBuffer> ranges_;
  std::map<int, SkipHint> hints_;  // by scanner
  std::vector<BlockPointer> blocks_;
  std::vector<State> states_;  // by block
};

}  // namespace fibril::sam
