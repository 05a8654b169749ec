#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_guard.hpp"

namespace fibril {

/// A thread-safe map that forgets its least recently used values. Those still held stay alive.
/// Code is best keyed by the struct from which it is made, with a defaulted `<=>`, so that no field
/// can be left out.
template <class Value, class Key = std::string>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Null if there is none.
  template <class Name>
  std::shared_ptr<Value> find(const Name& key) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    if (!items_.empty() && *items_.front().first == key) {
      return items_.front().second;
    }
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    items_.splice(items_.begin(), items_, found->second);
    return found->second->second;
  }

  template <class Name>
  void put(const Name& key, std::shared_ptr<Value> value) {
    Items evicted;  // destroyed after the lock is released
    Items added{{nullptr, std::move(value)}};
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = index_.emplace(Key(key), added.begin());
    if (!is_new) {
      evicted.splice(evicted.end(), items_, std::exchange(place->second, added.begin()));
    } else if (items_.size() == capacity_) {
      index_.erase(index_.find(*items_.back().first));
      evicted.splice(evicted.end(), items_, std::prev(items_.end()));
    }
    added.front().first = &place->first;
    items_.splice(items_.begin(), added);
  }

  void clear() {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    index_.clear();
    items_.clear();
  }

  /// The value under `key`, made by `make` if there is none. `make` runs without the lock.
  template <class Name, class Make>
  std::shared_ptr<Value> get(const Name& key, const Make& make) {
    std::shared_ptr<Value> value = find(key);
    if (!value) {
      value = make();
      put(key, value);
    }
    return value;
  }

 private:
  using Items = std::list<std::pair<const Key*, std::shared_ptr<Value>>>;

  std::size_t capacity_;
  std::mutex mutex_;
  Items items_;  // most recently used first
  std::map<Key, typename Items::iterator, std::less<>> index_;
};

}  // namespace fibril
