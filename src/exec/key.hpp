#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>

#include "fibril/scalar.hpp"

namespace fibril::exec {

/// Bytes that stand for a list of values, to look things up by.
class Key {
 public:
  Key() { bytes_.reserve(kUsualBytes); }

  template <class T>
    requires std::is_scalar_v<T>
  Key& operator<<(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    return *this;
  }

  Key& operator<<(const Scalar& value) {
    std::array<char, 16> bits{};
    value.store(bits.data());
    *this << value.dtype();
    bytes_.append(bits.data(), size_of(value.dtype()));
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
    bytes_.append(text);
    return *this;
  }

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kUsualBytes = 255;

  std::string bytes_;
};

}  // namespace fibril::exec
