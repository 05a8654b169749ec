#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <vector>

#include "sam/token.hpp"

namespace fibril::sam {

/// The tokens on one edge.
class Queue {
 public:
  Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  [[nodiscard]] bool is_full() const { return size() >= capacity; }
  [[nodiscard]] const Token& front() const { return *head_; }

  Token pop() {
    if (writer_is_awake != nullptr) {
      *writer_is_awake = true;
    }
    const Token token = *head_;
    __builtin_prefetch(head_ + kLookAhead);
    if (++head_ == head_end_) [[unlikely]] {
      leave_chunk();
    }
    --size_;
    return token;
  }

  void push(Token token) {
    *tail_ = token;
    if (++tail_ == tail_end_) [[unlikely]] {
      add_chunk();
    }
    deepest = std::max(deepest, ++size_);
    if (reader_is_awake != nullptr) {
      *reader_is_awake = true;
    }
  }

  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();
  std::int64_t deepest = 0;
  /// Flags to raise when there is a new token, and new room.
  bool* reader_is_awake = nullptr;
  bool* writer_is_awake = nullptr;

 private:
  static constexpr int kLookAhead = 16;

  void add_chunk();
  void leave_chunk();

  std::int64_t size_ = 0;
  Token* head_ = nullptr;
  Token* head_end_ = nullptr;
  Token* tail_ = nullptr;
  Token* tail_end_ = nullptr;
  // Unlike a ring that doubles, chunks take little more memory than the tokens.
  std::deque<std::vector<Token>> chunks_;
  std::vector<Token> spare_;
};

}  // namespace fibril::sam
