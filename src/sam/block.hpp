// What every primitive is made of.

#pragma once

#include <algorithm>
#include <vector>

#include "sam/queue.hpp"

namespace fibril::sam {

/// An output stream. Fan-out is free, and waits for its slowest reader.
struct Outlet {
  std::vector<Queue*> queues;
  std::int64_t tokens = 0;
  Token last;
  int full_queues = 0;

  void connect(Queue& queue) {
    queues.push_back(&queue);
    queue.full_count = &full_queues;
  }

  [[nodiscard]] bool is_full() const { return full_queues > 0; }

  // Inlined, each block's branches are predicted by themselves.
  [[gnu::always_inline]] void put(Token token) {
    ++tokens;
    last = token;
    for (Queue* queue : queues) {
      queue->push(token);
      full_queues += queue->is_full() ? 1 : 0;
    }
  }
};

// The stops of a block that turns each reference into a fiber.

/// The end of a fiber whose reference was the last before the stop `next`.
inline Token raised(const Token& next) {
  return stop(next.level + 1);
}

/// Ends a fiber. The level depends on the next reference, which must be there.
inline Token take_stop(Queue& references) {
  return references.front().is_stop() ? raised(references.pop()) : stop(0);
}

/// What becomes of a control token that follows no reference.
inline Token deepen(const Token& token) {
  return token.is_done() ? kDone : stop(token.level + 1, token.hollow + 1);
}

enum class Activity : std::uint8_t { Waiting, Busy, Stalled };

/// A state machine that puts at most one token on each output in a cycle. A step that is not busy
/// changes nothing, so it need not be repeated until a queue ceases to be empty, or to be full.
class Block {
 public:
  Block(std::size_t inputs, std::size_t outputs) : in(inputs), out(outputs) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  virtual ~Block() = default;

  virtual Activity step() = 0;

  /// Returns to the state before the first step, but for its queues and counts.
  virtual void reset() {}

  std::vector<Queue> in;
  std::vector<Outlet> out;
  /// An input without whose token every step would wait, if there is one. It spares those steps.
  const Queue* pacer = nullptr;

 protected:
  [[nodiscard]] bool lacks_input() const {
    return std::ranges::any_of(in, [](const Queue& queue) { return queue.is_empty(); });
  }
  [[nodiscard]] bool lacks_room() const {
    return std::ranges::any_of(out, [](const Outlet& outlet) { return outlet.is_full(); });
  }

  void put_everywhere(Token token) {
    for (Outlet& outlet : out) {
      outlet.put(token);
    }
  }

  void pop_everywhere() {
    for (Queue& queue : in) {
      queue.pop();
    }
  }
};

}  // namespace fibril::sam
