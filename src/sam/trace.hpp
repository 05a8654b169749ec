#pragma once

#include <functional>
#include <span>

#include "sam/graph.hpp"

namespace fibril::sam {

/// A value change dump. Each output stream has a `kind` (0 data, 1 empty, 2 stop, 3 done) and a
/// `data` (a payload, or a stop's level), which are z in a cycle without a token.
class Trace {
 public:
  /// `write` gets the text piece by piece.
  Trace(std::span<const Graph* const> stages, std::function<void(std::string_view)> write);

  /// The next cycles are those of the next stage.
  void start_stage();
  void record(const std::vector<BlockPointer>& blocks);
  void finish();

 private:
  struct Wire {
    std::int64_t tokens = 0;
    bool is_driven = true;
  };

  std::function<void(std::string_view)> write_;
  std::string text_;
  std::size_t first_wire_ = 0;
  std::vector<Wire> wires_;  // of the stage
  std::int64_t cycle_ = 0;
};

}  // namespace fibril::sam
