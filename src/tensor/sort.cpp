#include "tensor/sort.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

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

}  // namespace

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
