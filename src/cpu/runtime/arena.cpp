#include "cpu/runtime/arena.hpp"

#include <algorithm>

#include "base/pages.hpp"

namespace fibril::cpu {

Arena::Arena(std::size_t bytes, std::span<std::byte> nearby) : memory_(nearby.data(), bytes) {
  // From this size on, it is worth a huge page: its lines then spread evenly over the cache.
  constexpr std::size_t kBytesForHugePage = 96 * 1024;
  if (guard_pages_in_use() || bytes > nearby.size()) {
    const bool is_small = bytes < kBytesForHugePage || guard_pages_in_use();
    memory_ = Buffer::allocate(
        static_cast<std::int64_t>(is_small ? bytes : std::max(bytes, 2 * kLargeBlockBytes)), 1);
  }
}

}  // namespace fibril::cpu
