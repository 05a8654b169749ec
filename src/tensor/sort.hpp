#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// The stable order (int64) that sorts `count` entries by `keys`, the first key slowest, or an
/// empty buffer if they are sorted already. Key k lies in [0, extents[k]).
Buffer sorting_order(std::span<const IndexArray> keys, std::span<const std::int64_t> extents,
                     std::int64_t count);

}  // namespace fibril
