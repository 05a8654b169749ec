#pragma once

#include <algorithm>
#include <iterator>
#include <span>
#include <string>
#include <vector>

namespace fibril::lang {

/// A set of index numbers. Its cost follows its own size, and not the program's.
class IndexSet {
 public:
  static constexpr int kCapacity = 1 << 16;

  IndexSet() = default;
  explicit IndexSet(std::span<const int> indices) {
    for (const int index : indices) {
      insert(index);
    }
  }

  void insert(int index) {
    const auto place = std::ranges::lower_bound(sorted_, index);
    if (place == sorted_.end() || *place != index) {
      sorted_.insert(place, static_cast<char16_t>(index));
    }
  }
  void erase(int index) { std::erase(sorted_, index); }
  [[nodiscard]] bool contains(int index) const {
    return std::ranges::binary_search(sorted_, index);
  }
  [[nodiscard]] bool empty() const { return sorted_.empty(); }
  [[nodiscard]] bool is_subset_of(const IndexSet& other) const {
    return std::ranges::includes(other.sorted_, sorted_);
  }

  /// In rising order.
  [[nodiscard]] std::vector<int> items() const { return {sorted_.begin(), sorted_.end()}; }

  IndexSet& operator|=(const IndexSet& other) {
    for (const int index : other.sorted_) {
      insert(index);
    }
    return *this;
  }
  friend IndexSet operator-(IndexSet a, const IndexSet& b) {
    std::erase_if(a.sorted_, [&](int index) { return b.contains(index); });
    return a;
  }
  friend IndexSet operator|(IndexSet a, const IndexSet& b) { return a |= b; }
  friend IndexSet operator&(IndexSet a, const IndexSet& b) {
    std::erase_if(a.sorted_, [&](int index) { return !b.contains(index); });
    return a;
  }
  bool operator==(const IndexSet&) const = default;

 private:
  std::u16string sorted_;  // a string, since it holds up to 7 without an allocation
};

}  // namespace fibril::lang
