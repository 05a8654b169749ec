#pragma once

#include <tuple>

#include "base/lru_cache.hpp"

namespace fibril {

/// What the pure function `kMake` gives for `arguments`, which are its key in a bounded cache.
template <auto kMake, class... Arguments>
auto memoized(const Arguments&... arguments) {
  constexpr std::size_t kCapacity = 1024;
  using Value = const decltype(kMake(arguments...));
  static auto* cache =  // may be used during exit
      new LruCache<Value, std::tuple<Arguments...>>(kCapacity);
  return cache->get(std::tie(arguments...),
                    [&] { return std::make_shared<Value>(kMake(arguments...)); });
}

}  // namespace fibril
