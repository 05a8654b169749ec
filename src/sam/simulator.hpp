// Steps a graph's blocks cycle by cycle. A token takes one cycle on each edge.

#pragma once

#include <deque>
#include <map>

#include "base/function_ref.hpp"
#include "sam/memory.hpp"
#include "sam/schedule.hpp"

namespace fibril::sam {

class Trace;

class Simulator {
 public:
  /// `operands` follows the graph's. Queues are unbounded without a `depth`.
  Simulator(const Graph& graph, std::vector<Memory> operands, std::optional<std::int64_t> depth,
            bool skips);

  /// Returns the cycles until the last writer was done. Refuses to go on from a deadlock.
  std::int64_t run(FunctionRef<void(std::int64_t)> progress, Trace* trace = nullptr);

  [[nodiscard]] BlockCounts counts(int node) const { return schedule_.counts(node); }
  [[nodiscard]] const Memory& result() const { return result_; }

 private:
  BlockPointer make_block(const Node& node, int number);
  [[nodiscard]] bool is_finished() const;
  [[noreturn]] void report_deadlock(std::int64_t cycle) const;

  const Graph& graph_;
  std::vector<Memory> operands_;
  Memory result_;
  std::size_t written_levels_ = 0;
  std::deque<LevelBuffer> ranges_;
  std::map<int, SkipHint> hints_;  // by scanner
  std::vector<BlockPointer> blocks_;
  Schedule schedule_;
};

}  // namespace fibril::sam
