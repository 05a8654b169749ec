#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace fibril::lang {

/// A set of index numbers.
class IndexSet {
 public:
  static constexpr int kCapacity = 1024;

  IndexSet() = default;
  explicit IndexSet(std::span<const int> indices) {
    for (const int index : indices) {
      insert(index);
    }
  }

  void insert(int index) { words_[index / 64] |= bit(index); }
  void erase(int index) { words_[index / 64] &= ~bit(index); }
  [[nodiscard]] bool contains(int index) const { return (words_[index / 64] & bit(index)) != 0; }
  [[nodiscard]] bool empty() const { return *this == IndexSet(); }
  [[nodiscard]] bool is_subset_of(const IndexSet& other) const { return (*this - other).empty(); }

  /// In rising order.
  [[nodiscard]] std::vector<int> items() const {
    std::vector<int> indices;
    for (int word = 0; word < kWords; ++word) {
      for (std::uint64_t rest = words_[word]; rest != 0; rest &= rest - 1) {
        indices.push_back(64 * word + std::countr_zero(rest));
      }
    }
    return indices;
  }

  IndexSet& operator|=(const IndexSet& other) {
    for (int word = 0; word < kWords; ++word) {
      words_[word] |= other.words_[word];
    }
    return *this;
  }
  friend IndexSet operator-(IndexSet a, const IndexSet& b) {
    for (int word = 0; word < kWords; ++word) {
      a.words_[word] &= ~b.words_[word];
    }
    return a;
  }
  friend IndexSet operator|(IndexSet a, const IndexSet& b) { return a |= b; }
  friend IndexSet operator&(const IndexSet& a, const IndexSet& b) { return a - (a - b); }
  bool operator==(const IndexSet&) const = default;

 private:
  static constexpr int kWords = kCapacity / 64;
  static std::uint64_t bit(int index) { return std::uint64_t{1} << (index % 64); }

  std::array<std::uint64_t, kWords> words_{};
};

}  // namespace fibril::lang
