#pragma once

#include <string>
#include <string_view>

#include "io/streams/input.hpp"

namespace fibril::io {

inline constexpr std::size_t kUsualExpansion = 4;
/// bzip2 and libarchive count the bytes of one call in 32 bits.
inline constexpr std::size_t kMostBytesPerCall = std::size_t{1} << 26;

struct Compression {
  std::string_view suffix;
  bool (*has_signature)(std::string_view bytes);
  /// The contents of every stream of the file `name`, then a newline. Refuses over `limit` bytes.
  Buffer (*decode)(std::string_view packed, std::string_view name, std::size_t limit);
  /// One stream, with a checksum. A file may hold any number, so they can be made in parallel.
  std::string (*encode)(std::string_view bytes);
};

extern const Compression kGzip, kBzip2, kXz, kZstd;

/// These give null for a file that is not compressed.
const Compression* compression_by_content(std::string_view bytes);
const Compression* compression_by_name(std::string_view name);

std::string without_compression_suffix(std::string_view name);

/// The most bytes that a file of `packed` bytes may unpack to.
std::size_t expansion_limit(std::size_t packed);

[[noreturn]] void refuse_expansion(std::string_view name, std::size_t limit);

}  // namespace fibril::io
