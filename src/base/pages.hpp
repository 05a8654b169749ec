#pragma once

#include <cstddef>

#include "fibril/buffer.hpp"

namespace fibril {

/// Blocks of this size or more come straight from the system, on huge pages.
inline constexpr std::size_t kLargeBlockBytes = std::size_t{1} << 20;

/// A large block. A few freed ones are kept for reuse, because the page faults of a fresh result
/// cost as much as computing it.
Buffer map_large_block(std::size_t bytes, bool zeroed);

/// A block that ends at an unmapped page, so that a kernel that overruns it faults.
Buffer map_guarded_block(std::size_t bytes, std::size_t alignment);

/// For tests: from now on, every buffer is a guarded block.
void use_guard_pages(bool enabled);
bool guard_pages_in_use();

/// The first `bytes` of a buffer from `Buffer::allocate`, without the memory of the rest.
Buffer truncate(const Buffer& buffer, std::size_t bytes);

}  // namespace fibril
