#pragma once

// Decoupled look-back, with an order of additions that does not depend on timing.
//
// Tiles form groups of 32. A tile adds up the totals before it in its group, in a fixed tree. Then
// it finds the nearest group that has posted a prefix, and adds the totals of the groups since,
// from left to right. That prefix was made in the same way, so any starting point gives the same
// bits.
//
// A value and its state share a 64-bit word, and nothing else passes between blocks. So relaxed
// atomic accesses are enough, with no fence.

#include <type_traits>

#include "cuda/warp.hpp"

namespace fibril::cuda {

enum class Posted : std::uint8_t { Nothing, Total, Prefix };

inline constexpr std::uint64_t kStateMask = 3;

/// The state takes the two lowest bits of a float64, which still has 27 more than a float32.
FIBRIL_DEVICE std::uint64_t word_of(double value, Posted state) {
  return (reinterpret<std::uint64_t>(value) & ~kStateMask) | static_cast<std::uint64_t>(state);
}

FIBRIL_DEVICE std::uint64_t word_of(std::uint32_t value, Posted state) {
  return std::uint64_t{value} << 32 | static_cast<std::uint64_t>(state);
}

FIBRIL_DEVICE Posted state_of(std::uint64_t word) {
  return static_cast<Posted>(word & kStateMask);
}

template <class Carry>
FIBRIL_DEVICE Carry value_of(std::uint64_t word) {
  if constexpr (std::is_same_v<Carry, double>) {
    return reinterpret<double>(word & ~kStateMask);
  } else {
    return word >> 32;
  }
}

/// What a reader would get if the value were posted.
template <class Carry>
FIBRIL_DEVICE Carry as_posted(Carry value) {
  return value_of<Carry>(word_of(value, Posted::Total));
}

/// Words that are zero at the launch: a ticket counter, then one for each tile and each group.
struct Board {
  std::uint64_t* words;
  std::int64_t tile_count;

  static constexpr std::int64_t words_for(std::int64_t tiles) {
    return 1 + tiles + pieces_of(tiles, kLanes);
  }
  [[nodiscard]] constexpr std::uint64_t* tickets() const { return words; }
  [[nodiscard]] constexpr std::uint64_t* tiles() const { return words + 1; }
  [[nodiscard]] constexpr std::uint64_t* groups() const { return words + 1 + tile_count; }
};

template <class Carry, class Thread>
FIBRIL_DEVICE Carry sum_of_totals(Thread& thread, const std::uint64_t* words, int count) {
  const int lane = lane_of(thread);
  while (true) {
    const std::uint64_t word =
        lane < count ? thread.peek(words + lane) : word_of(Carry{}, Posted::Total);
    if (thread.ballot(state_of(word) == Posted::Nothing) == 0) {
      return warp_sum(thread, value_of<Carry>(word));
    }
    thread.pause();
  }
}

template <class Carry, class Thread>
FIBRIL_DEVICE Carry sum_of_groups(Thread& thread, const std::uint64_t* words, std::int64_t count) {
  const std::int64_t watched = count - 1 - lane_of(thread);
  while (true) {
    const std::uint64_t word =
        watched >= 0 ? thread.peek(words + watched) : word_of(Carry{}, Posted::Prefix);
    const std::uint32_t prefixes = thread.ballot(state_of(word) == Posted::Prefix);
    const std::uint32_t missing = thread.ballot(state_of(word) == Posted::Nothing);
    const std::uint32_t nearer = ~prefixes & (prefixes - 1);
    if (prefixes != 0 && (missing & nearer) == 0) {
      const auto value = value_of<Carry>(word);
      int lane = thread.count_bits(nearer);
      Carry sum = thread.shuffle(value, lane);
      while (lane-- > 0) {
        sum = as_posted(sum + thread.shuffle(value, lane));
      }
      return sum;
    }
    thread.pause();
  }
}

/// Posts a tile's total, and gives the sum of the tiles before it. One whole warp calls this.
template <class Thread, class Carry>
FIBRIL_DEVICE Carry look_back(Thread& thread, Board board, std::int64_t tile, Carry total) {
  const std::int64_t group = tile / kLanes;
  const int place = static_cast<int>(tile % kLanes);
  const bool leads = lane_of(thread) == 0;
  const bool posts_group = leads && place == kLanes - 1;
  if (leads) {
    thread.post(board.tiles() + tile, word_of(total, Posted::Total));
  }
  const auto within = sum_of_totals<Carry>(thread, board.tiles() + tile - place, place);
  const Carry group_total = as_posted(within + total);
  if (posts_group) {
    thread.post(board.groups() + group, word_of(group_total, Posted::Total));
  }
  const auto before = sum_of_groups<Carry>(thread, board.groups(), group);
  if (posts_group) {
    thread.post(board.groups() + group, word_of(before + group_total, Posted::Prefix));
  }
  return before + within;
}

}  // namespace fibril::cuda
