#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "fibril/export.hpp"

namespace fibril {

/// Shared ownership of a run of bytes: Fibril's own, or a caller's that `owner` keeps alive.
class FIBRIL_API Buffer {
 public:
  static constexpr std::size_t kAlignment = 64;

  Buffer() = default;
  Buffer(void* data, std::size_t bytes, std::shared_ptr<const void> owner = nullptr)
      : data_(static_cast<std::byte*>(data)), bytes_(bytes), owner_(std::move(owner)) {}

  /// Uninitialised room for `count` items. Refuses what memory cannot hold.
  static Buffer allocate(std::int64_t count, std::size_t item_bytes);
  static Buffer zeroed(std::int64_t count, std::size_t item_bytes);
  static Buffer copy_of(const void* data, std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const std::shared_ptr<const void>& owner() const { return owner_; }

  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data_), bytes_ / sizeof(T)};
  }

  /// Lets Fibril keep what it derives from these values, such as a repacked copy of their matrix.
  /// Whoever then writes them, other than as a kernel's `out`, must call `drop_copies` afterwards.
  /// These three hold for all views of one allocation, and do nothing to a caller's memory.
  void allow_copies() const;
  void drop_copies() const;
  /// For values that may change unseen from now on. It cannot be undone.
  void forbid_copies() const;

 private:
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
  std::shared_ptr<const void> owner_;
};

}  // namespace fibril
