// What every primitive is made of.

#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "sam/token.hpp"

namespace fibril::sam {

class Queue {
 public:
  [[nodiscard]] std::int64_t size() const { return tail_ - head_; }
  [[nodiscard]] bool is_empty() const { return tail_ == head_; }
  [[nodiscard]] bool is_full() const { return size() >= capacity; }
  [[nodiscard]] const Token& front() const { return ring_[head_ & mask_]; }

  Token pop() { return ring_[head_++ & mask_]; }

  void push(Token token) {
    if (size() == deepest) [[unlikely]] {
      deepen();
    }
    ring_[tail_++ & mask_] = token;
  }

  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();
  std::int64_t deepest = 0;

 private:
  [[gnu::noinline]] void deepen() {
    if (deepest++ <= mask_) {
      return;
    }
    // Two copies of the ring hold each token at its place under the wider mask.
    ring_.resize(2 * ring_.size());
    std::copy_n(ring_.begin(), mask_ + 1, ring_.begin() + mask_ + 1);
    mask_ = 2 * mask_ + 1;
  }

  std::vector<Token> ring_ = std::vector<Token>(4);
  std::int64_t mask_ = 3;
  std::int64_t head_ = 0;
  std::int64_t tail_ = 0;
};

/// An output stream. Fan-out is free, and waits for its slowest reader.
struct Outlet {
  std::vector<Queue*> queues;
  std::int64_t tokens = 0;
  Token last;

  /// False spares the look at queues that never fill.
  bool is_bounded = true;

  [[nodiscard]] bool is_full() const {
    return is_bounded && std::ranges::any_of(queues, [](Queue* queue) { return queue->is_full(); });
  }

  void put(Token token) {
    ++tokens;
    last = token;
    for (Queue* queue : queues) {
      queue->push(token);
    }
  }
};

enum class Activity : std::uint8_t { Waiting, Busy, Stalled };

/// A state machine that puts at most one token on each output in a cycle.
class Block {
 public:
  Block(std::size_t inputs, std::size_t outputs) : in(inputs), out(outputs) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  virtual ~Block() = default;

  virtual Activity step() = 0;

  std::vector<Queue> in;
  std::vector<Outlet> out;

 protected:
  [[nodiscard]] bool lacks_input() const {
    return std::ranges::any_of(in, [](const Queue& queue) { return queue.is_empty(); });
  }
  [[nodiscard]] bool lacks_room() const {
    return out[0].is_bounded &&
           std::ranges::any_of(out, [](const Outlet& outlet) { return outlet.is_full(); });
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
