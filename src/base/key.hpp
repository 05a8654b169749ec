#pragma once

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "fibril/scalar.hpp"

namespace fibril {

/// Bytes that stand for a list of values, to look things up by.
class Key {
 public:
  template <class T>
    requires std::is_scalar_v<T>
  Key& operator<<(T value) {
    append(&value, sizeof(T));
    return *this;
  }

  Key& operator<<(const Scalar& value) {
    std::array<char, 16> bits{};
    value.store(bits.data());
    *this << value.dtype();
    append(bits.data(), bits.size());
    return *this;
  }

  /// With its length, so that neighbouring lists cannot run together.
  template <class List>
    requires requires(const List& list) { list.size(); }
  Key& operator<<(const List& list) {
    *this << static_cast<std::uint32_t>(list.size());
    for (const auto& item : list) {
      *this << item;
    }
    return *this;
  }

  Key& operator<<(std::string_view text) {
    *this << static_cast<std::uint32_t>(text.size());
    bytes_.append(text.data(), text.data() + text.size());
    return *this;
  }

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  [[gnu::always_inline]] void append(const void* data, std::size_t count) {
    const std::size_t before = bytes_.size();
    bytes_.resize(before + count);
    std::memcpy(bytes_.data() + before, data, count);
  }

  fmt::memory_buffer bytes_;  // a usual key needs no allocation
};

}  // namespace fibril
