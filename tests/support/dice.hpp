#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace fibril::testing {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(std::size_t count) { return static_cast<int>(engine_() % count); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }

  bool percent(int chance) { return below(100) < chance; }

  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return pick<T>(choices);
  }

  template <class Items>
  Items shuffled(Items items) {
    for (std::size_t at = items.size(); at > 1; --at) {
      std::swap(items[at - 1], items[below(at)]);
    }
    return items;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace fibril::testing
