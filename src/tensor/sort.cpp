#include "tensor/sort.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/cpu.hpp"
#include "tensor/arrays.hpp"

namespace fibril {
namespace {

bool is_sorted_by(std::span<const IndexArray> keys, std::int64_t count) {
  for (std::int64_t at = 1; at < count; ++at) {
    for (const IndexArray& key : keys) {
      if (key[at - 1] < key[at]) {
        break;
      }
      if (key[at - 1] > key[at]) {
        return false;
      }
    }
  }
  return true;
}

struct Digit {
  int shift;
  int bits;
};

/// One stable counting sort of `order` by a digit of `key`. An empty order is the identity.
template <class Key>
Buffer counting_pass(std::span<Key> key, Digit digit, std::span<const std::int64_t> order) {
  const std::int64_t buckets = std::int64_t{1} << digit.bits;
  const auto bucket_of = [&](std::int64_t at) {
    return (std::int64_t{key[at]} >> digit.shift) & (buckets - 1);
  };
  const Buffer counters = Buffer::zeroed(buckets, sizeof(std::int64_t));
  const std::span<std::int64_t> next = counters.as<std::int64_t>();
  const std::int64_t count = std::ssize(key);
  for (std::int64_t at = 0; at < count; ++at) {
    ++next[bucket_of(at)];
  }
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::int64_t{0});
  Buffer sorted = Buffer::allocate(count, sizeof(std::int64_t));
  const std::span<std::int64_t> target = sorted.as<std::int64_t>();
  for (std::int64_t at = 0; at < count; ++at) {
    const std::int64_t entry = order.empty() ? at : order[at];
    target[next[bucket_of(entry)]++] = entry;
  }
  return sorted;
}

int bits_for(std::int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
}

/// Up to this many keys are placed by counting those before each, which mispredicts no branch.
constexpr std::int64_t kMostCounted = 192;

template <class Key>
FIBRIL_MULTIVERSION void order_by_counting(
    const Key* keys, std::int64_t count,
    std::int64_t* order) {  // NOLINT(readability-non-const-parameter)
  constexpr int kLanes = 64 / sizeof(Key);
  for (std::int64_t first = 0; first < count; first += kLanes) {
    const std::int64_t end = std::min(first + kLanes, count);
    std::array<Key, kLanes> own{};
    std::array<Key, kLanes> ranks{};
    std::copy(keys + first, keys + end, own.begin());
    for (std::int64_t other = 0; other < count; ++other) {
      const Key key = keys[other];
      const auto place = static_cast<Key>(other - first);
#pragma GCC unroll 1
      for (Key lane = 0; lane < kLanes; ++lane) {
        ranks[lane] += static_cast<Key>(key < own[lane]) |
                       (static_cast<Key>(key == own[lane]) & static_cast<Key>(place < lane));
      }
    }
    for (std::int64_t at = first; at < end; ++at) {
      order[ranks[at - first]] = at;
    }
  }
}

}  // namespace

template <class Key>
std::span<const std::int64_t> KeySorter<Key>::least(std::span<const Key> keys,
                                                    std::int64_t wanted) {
  order_.resize(std::max(order_.size(), keys.size()));
  if (std::ssize(keys) <= kMostCounted) {
    order_by_counting(keys.data(), std::ssize(keys), order_.data());
  } else {
    pairs_.clear();
    for (const Key key : keys) {
      pairs_.emplace_back(key, pairs_.size());
    }
    std::nth_element(pairs_.begin(), pairs_.begin() + wanted, pairs_.end());
    std::sort(pairs_.begin(), pairs_.begin() + wanted);
    std::transform(pairs_.begin(), pairs_.begin() + wanted, order_.begin(),
                   [](const auto& pair) { return pair.second; });
  }
  return std::span(order_).first(wanted);
}

template class KeySorter<std::int32_t>;
template class KeySorter<std::int64_t>;

Buffer sorting_order(std::span<const IndexArray> keys, std::span<const std::int64_t> extents,
                     std::int64_t count) {
  // A radix sort goes from the last key to the first, and may skip the keys that are in order:
  // a file sorted by columns needs one pass to become CSR.
  std::size_t unsorted = 0;
  while (!is_sorted_by(keys.subspan(unsorted), count)) {
    ++unsorted;
  }
  const int widest_digit = bits_for(count) + 1;  // keeps the counters in step with the entries
  Buffer order;
  while (unsorted-- > 0) {
    const int bits = bits_for(extents[unsorted] - 1);
    const auto passes = static_cast<int>(ceil_divide(bits, widest_digit));
    for (int pass = 0; pass < passes; ++pass) {
      const int shift = bits * pass / passes;
      const Digit digit{shift, bits * (pass + 1) / passes - shift};
      order = visit_indices(keys[unsorted], [&](auto key) {
        return counting_pass(key.first(count), digit, order.as<const std::int64_t>());
      });
    }
  }
  return order;
}

}  // namespace fibril
