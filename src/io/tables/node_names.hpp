#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/tables/rows.hpp"

namespace fibril::io {

/// Numbers names in the order in which they first occur. It probes one flat array, since a graph
/// looks up two names for each of its edges.
class NodeNames {
 public:
  std::int64_t id_of(std::string_view cell) {
    const bool is_plain = cell.find('"') == std::string_view::npos && !cell.starts_with('\'');
    return is_plain ? find_or_add(cell) : find_or_add(unescape(cell));
  }

  [[nodiscard]] std::vector<std::string> take() && { return std::move(names_); }

 private:
  static constexpr std::int64_t kFree = -1;
  /// A name of up to this length is its own key, so finding it touches only its slot.
  static constexpr std::size_t kShortName = 7;

  struct Slot {
    std::uint64_t key = 0;
    std::int64_t id = kFree;
  };

  /// The lowest byte is the length of a short name, or else all ones.
  static std::uint64_t key_of(std::string_view name) {
    if (name.size() > kShortName) {
      return std::hash<std::string_view>{}(name) | 0xff;
    }
    std::uint64_t key = 0;
    for (const unsigned char letter : name) {
      key = key << 8 | letter;
    }
    return key << 8 | name.size();
  }

  /// The first slot on the path of `key` that is free, or whose id `matches`.
  template <class Matches>
  Slot& probe(std::uint64_t key, const Matches& matches) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::size_t at = (key ^ key >> 32) * kGoldenRatio >> (64 - bits_);
    while (slots_[at].id != kFree && (slots_[at].key != key || !matches(slots_[at].id))) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return slots_[at];
  }

  void grow() {
    ++bits_;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::size_t{1} << bits_))) {
      if (slot.id != kFree) {
        probe(slot.key, [](std::int64_t) { return false; }) = slot;
      }
    }
  }

  std::int64_t find_or_add(std::string_view name) {
    if (2 * names_.size() >= slots_.size()) {
      grow();
    }
    const std::uint64_t key = key_of(name);
    Slot& slot = probe(
        key, [&](std::int64_t id) { return name.size() <= kShortName || names_[id] == name; });
    if (slot.id == kFree) {
      slot = {key, std::ssize(names_)};
      names_.emplace_back(name);
    }
    return slot.id;
  }

  std::vector<std::string> names_;
  std::vector<Slot> slots_;  // 2^bits_ of them once there is a name, and at most half full
  int bits_ = 5;
};

}  // namespace fibril::io
