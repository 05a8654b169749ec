#include "fibril/buffer.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/allocation.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/pages.hpp"
#include "base/system.hpp"

namespace fibril {
namespace {

/// Puts a shared pointer's counts at the start of the block that it owns, and frees that with them.
template <class T>
struct InBlock {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr std::size_t kBytes = 96;

  explicit InBlock(void* start) : block(start) {}
  template <class Other>
  InBlock(const InBlock<Other>& other) : block(other.block) {}

  T* allocate(std::size_t /*count*/) {
    static_assert(sizeof(T) <= kBytes);
    return static_cast<T*>(block);
  }
  void deallocate(T* /*counts*/, std::size_t /*count*/) { ::operator delete(block); }
  bool operator==(const InBlock&) const = default;

  void* block;
};

Buffer allocate_small(std::size_t bytes, bool zeroed) {
  // Plain allocation has a fast path for small sizes, and aligned allocation has none.
  std::size_t room = bytes + Buffer::kAlignment;
  void* block = ::operator new(InBlock<void>::kBytes + room, std::nothrow);
  if (block == nullptr) {
    fail(ErrorKind::Memory, "out of memory while allocating {} bytes", bytes);
  }
  void* start = static_cast<std::byte*>(block) + InBlock<void>::kBytes;
  std::shared_ptr<void> owner(block, Allocation([](void*, std::size_t) {}, room),
                              InBlock<void>(block));
  std::align(Buffer::kAlignment, bytes, start, room);
  if (zeroed) {
    std::memset(start, 0, bytes);
  }
  return {start, bytes, std::move(owner)};
}

Buffer allocate_items(std::int64_t count, std::size_t item_bytes, bool zeroed) {
  ensure(count >= 0, "a buffer of negative size");
  const std::int64_t wanted = saturating_multiply(count, static_cast<std::int64_t>(item_bytes));
  const auto bytes = static_cast<std::size_t>(wanted);
  if (bytes >= kLargeBlockBytes && wanted > memory_limit()) {
    fail(ErrorKind::Memory, "cannot allocate {}{}: this process can hold {}",
         count == kMaxInt64 ? "over " : "",
         describe_bytes(static_cast<double>(count) * static_cast<double>(item_bytes)),
         describe_bytes(static_cast<double>(memory_limit())));
  }
  if (guard_pages_in_use()) {
    return map_guarded_block(bytes, item_bytes);
  }
  return bytes >= kLargeBlockBytes ? map_large_block(bytes, zeroed) : allocate_small(bytes, zeroed);
}

}  // namespace

Buffer Buffer::allocate(std::int64_t count, std::size_t item_bytes) {
  return allocate_items(count, item_bytes, false);
}

Buffer Buffer::zeroed(std::int64_t count, std::size_t item_bytes) {
  return allocate_items(count, item_bytes, true);
}

Buffer Buffer::copy_of(const void* data, std::size_t bytes) {
  Buffer copy = allocate(static_cast<std::int64_t>(bytes), 1);
  std::copy_n(static_cast<const std::byte*>(data), bytes, copy.data());
  return copy;
}

void Buffer::allow_copies() const {
  Allocation* allocation = Allocation::of(*this);
  if (auto unknown = Allocation::Writes::Unknown;
      allocation != nullptr && allocation->writes == unknown) {
    allocation->writes.compare_exchange_strong(unknown, Allocation::Writes::Announced);
  }
}

void Buffer::drop_copies() const {
  const Allocation* allocation = Allocation::of(*this);
  if (Allocation::Derived* derived = allocation != nullptr ? allocation->derived.load() : nullptr) {
    derived->clear();
  }
}

void Buffer::forbid_copies() const {
  if (Allocation* allocation = Allocation::of(*this)) {
    allocation->writes = Allocation::Writes::Unseen;
    drop_copies();
  }
}

}  // namespace fibril
