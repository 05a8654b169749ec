// bzip2, xz and zstd.

#pragma once

#include <string>
#include <string_view>

#include "fibril/buffer.hpp"

namespace fibril::io {

/// The contents of every stream of the file `name`, then a newline. These refuse over `limit`.
Buffer decode_bzip2(std::string_view packed, std::string_view name, std::size_t limit);
Buffer decode_xz(std::string_view packed, std::string_view name, std::size_t limit);
Buffer decode_zstd(std::string_view packed, std::string_view name, std::size_t limit);

/// One stream, with a checksum.
std::string encode_bzip2(std::string_view bytes);
std::string encode_xz(std::string_view bytes);
std::string encode_zstd(std::string_view bytes);

}  // namespace fibril::io
