#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// The stable order (int64) that sorts `count` entries by `keys`, the first key slowest, or an
/// empty buffer if they are sorted already. Key k lies in [0, extents[k]).
Buffer sorting_order(std::span<const IndexArray> keys, std::span<const std::int64_t> extents,
                     std::int64_t count);

/// Orders short lists of int32 or int64 keys, one after another, with scratch memory of its own.
template <class Key>
class KeySorter {
 public:
  /// The places of the `wanted` least keys, in order. Equal keys keep theirs.
  std::span<const std::int64_t> least(std::span<const Key> keys, std::int64_t wanted);

 private:
  std::vector<std::pair<Key, std::int64_t>> pairs_;
  std::vector<std::int64_t> order_;
};

}  // namespace fibril
