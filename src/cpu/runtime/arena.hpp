#pragma once

#include <span>
#include <utility>

#include "base/arithmetic.hpp"
#include "fibril/buffer.hpp"

namespace fibril::cpu {

/// Carves arrays from one block of scratch memory. Without a block it only adds up their sizes.
class Arena {
 public:
  Arena() = default;
  /// Uses `nearby`, which is aligned, if that is large enough.
  explicit Arena(std::size_t bytes, std::span<std::byte> nearby = {});

  template <class T>
  T* take(std::int64_t count) {
    const std::size_t start =
        std::exchange(used_, used_ + round_up(count * sizeof(T), Buffer::kAlignment));
    return memory_.data() == nullptr ? nullptr : reinterpret_cast<T*>(memory_.data() + start);
  }

  void rewind() { used_ = 0; }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  Buffer memory_;
  std::size_t used_ = 0;
};

}  // namespace fibril::cpu
