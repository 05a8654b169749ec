#pragma once

#include <string>
#include <string_view>

#include "fibril/buffer.hpp"

namespace fibril::io {

inline bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

/// The contents of every member of the gzip file `name`, then a newline. Refuses over `limit`.
Buffer gunzip(std::string_view packed, std::string_view name, std::size_t limit);

/// One gzip member. A file may hold any number of them, so they can be made in parallel.
std::string gzip(std::string_view bytes);

}  // namespace fibril::io
