#pragma once

#include <array>
#include <cstdint>
#include <exception>

#include "fibril/tensor.hpp"

namespace fibril::cpu {

/// A map from coordinates to values that kernels fill and drain. Its memory follows the entries,
/// whatever the dimensions. The two entry points never throw, since kernels cannot unwind.
class HashWorkspace {
 public:
  /// The words of a record.
  static constexpr int kFirstNew = 0;
  static constexpr int kValue = 1;
  static constexpr int kKey = 3;

  /// What a kernel holds: it passes a key in `words`.
  struct Port {
    std::array<std::int64_t, kMaxRank> words;
    HashWorkspace* owner;
  };

  HashWorkspace(int levels, const Scalar& identity);
  HashWorkspace(const HashWorkspace&) = delete;
  HashWorkspace& operator=(const HashWorkspace&) = delete;
  ~HashWorkspace() = default;

  Port* port() { return &port_; }

  /// The address of the value under the key, which starts as the identity.
  static void* touch(Port* port) noexcept;
  /// Empties the map, and returns its records in key order with their number in `words[0]`.
  static const std::int64_t* drain(Port* port) noexcept;

  /// Throws if memory ran out during a kernel.
  void check() const;

 private:
  [[nodiscard]] std::int64_t* record(const Buffer& records, std::int64_t number) const;
  [[nodiscard]] std::int64_t find_slot(const std::int64_t* key) const;
  void grow();
  void sort();

  Port port_{};
  int levels_;
  std::array<std::int64_t, 2> identity_{};
  std::array<std::int64_t, 2> discarded_{};  // takes values once memory has run out
  std::int64_t count_ = 0;
  std::int64_t capacity_ = 0;
  Buffer slots_;  // twice the capacity: 1 + a record's number, or 0
  Buffer records_;
  Buffer sorted_;
  Buffer order_;
  std::exception_ptr failure_;
};

}  // namespace fibril::cpu
