#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fork_guard.hpp"

namespace fibril {

/// A thread-safe map that forgets its least recently used values. Those still held stay alive.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Null if there is none.
  std::shared_ptr<Value> find(std::string_view key) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    if (!items_.empty() && items_.front().first == key) {
      return items_.front().second;
    }
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    items_.splice(items_.begin(), items_, found->second);
    return found->second->second;
  }

  void put(std::string_view key, std::shared_ptr<Value> value) {
    Items evicted;  // destroyed after the lock is released
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found != index_.end()) {
      evict(found->second, evicted);
    } else if (items_.size() == capacity_) {
      evict(std::prev(items_.end()), evicted);
    }
    items_.emplace_front(key, std::move(value));
    index_.emplace(items_.front().first, items_.begin());
  }

  void clear() {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    index_.clear();
    items_.clear();
  }

  /// The value under `key`, made by `make` if there is none. `make` runs without the lock.
  template <class Make>
  std::shared_ptr<Value> get(std::string_view key, const Make& make) {
    std::shared_ptr<Value> value = find(key);
    if (!value) {
      value = make();
      put(key, value);
    }
    return value;
  }

 private:
  using Items = std::list<std::pair<std::string, std::shared_ptr<Value>>>;

  void evict(typename Items::iterator item, Items& evicted) {
    index_.erase(item->first);
    evicted.splice(evicted.end(), items_, item);
  }

  std::size_t capacity_;
  std::mutex mutex_;
  Items items_;  // most recently used first
  std::unordered_map<std::string_view, typename Items::iterator> index_;
};

}  // namespace fibril
