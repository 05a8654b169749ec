#pragma once

#include <fmt/core.h>

#include <string_view>

#include "fibril/error.hpp"

namespace fibril {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

/// Refuses a request.
template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format,
                       const Arguments&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

/// Reports a broken invariant: a fault of ours, which no input should reach.
[[noreturn]] void internal_error(std::string_view what);

inline void ensure(bool invariant, std::string_view what) {
  if (!invariant) {
    internal_error(what);
  }
}

}  // namespace fibril
