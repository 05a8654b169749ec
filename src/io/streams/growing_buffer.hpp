#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "fibril/buffer.hpp"

namespace fibril::io {

/// Bytes whose number is only known once they have all come. One is kept spare, for a terminator.
class GrowingBuffer {
 public:
  explicit GrowingBuffer(std::size_t expected) : storage_(allocate(expected + 1)) {}

  [[nodiscard]] std::byte* end() const { return storage_.data() + size_; }
  [[nodiscard]] std::size_t room() const { return storage_.bytes() - size_ - 1; }
  void advance(std::size_t bytes) { size_ += bytes; }

  void grow() {
    Buffer larger = allocate(2 * storage_.bytes());
    std::copy_n(storage_.data(), size_, larger.data());
    storage_ = std::move(larger);
  }

  /// The bytes, then a newline.
  [[nodiscard]] Buffer finish() const {
    *end() = std::byte{'\n'};
    return {storage_.data(), size_ + 1, storage_.owner()};
  }

 private:
  static Buffer allocate(std::size_t bytes) {
    return Buffer::allocate(static_cast<std::int64_t>(bytes), 1);
  }

  Buffer storage_;
  std::size_t size_ = 0;
};

}  // namespace fibril::io
