#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "fibril/export.hpp"

namespace fibril {

/// Why a request was refused. `Internal` is a fault of Fibril's, never of the input.
enum class ErrorKind : std::uint8_t { Value, Type, Os, Memory, Internal };

/// Every refusal. The message says what is wrong, where, and what to do.
class FIBRIL_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace fibril
