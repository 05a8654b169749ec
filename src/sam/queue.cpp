#include "sam/queue.hpp"

#include <utility>

namespace fibril::sam {
namespace {

// Small chunks keep a short queue in the cache, and large ones let a long queue be fetched ahead.
constexpr std::int64_t kSmallestChunk = 64;
constexpr std::int64_t kLargestChunk = 4096;

}  // namespace

Queue::Queue() {
  add_chunk();
  head_ = tail_;
  head_end_ = tail_end_;
}

void Queue::add_chunk() {
  std::vector<Token>& chunk = chunks_.emplace_back(std::exchange(spare_, {}));
  chunk.resize(std::clamp(size_, kSmallestChunk, kLargestChunk) + kLookAhead);
  tail_ = chunk.data();
  tail_end_ = tail_ + chunk.size() - kLookAhead;
}

void Queue::leave_chunk() {
  spare_ = std::move(chunks_.front());
  chunks_.pop_front();
  head_ = chunks_.front().data();
  head_end_ = head_ + chunks_.front().size() - kLookAhead;
}

}  // namespace fibril::sam
