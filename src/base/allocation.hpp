#pragma once

#include <atomic>

#include "fibril/buffer.hpp"

namespace fibril {

/// The deleter of every block that Fibril allocates, so that any view of the block finds it.
struct Allocation {
  enum class Writes : std::uint8_t { Unknown, Announced, Unseen };

  /// What has been derived from the block's contents.
  struct Derived {
    Derived() = default;
    Derived(const Derived&) = delete;
    Derived& operator=(const Derived&) = delete;
    virtual ~Derived() = default;
    virtual void clear() = 0;
  };

  using Release = void (*)(void* block, std::size_t bytes);

  Allocation(Release function, std::size_t size) : release(function), bytes(size) {}
  Allocation(Allocation&& other) noexcept : Allocation(other.release, other.bytes) {}
  Allocation& operator=(Allocation&&) = delete;
  ~Allocation() { delete derived.load(); }

  void operator()(void* block) const { release(block, bytes); }

  /// Null if the memory is a caller's.
  static Allocation* of(const Buffer& buffer) {
    return std::get_deleter<Allocation>(buffer.owner());
  }

  Release release;
  std::size_t bytes;
  std::atomic<Writes> writes{Writes::Unknown};
  std::atomic<Derived*> derived{nullptr};  ///< owned, and set once
};

}  // namespace fibril
