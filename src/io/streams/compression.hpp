#pragma once

#include <string>
#include <string_view>

#include "io/streams/input.hpp"

namespace fibril::io {

inline constexpr std::size_t kUsualExpansion = 4;
/// bzip2 and libarchive count the bytes of one call in 32 bits.
inline constexpr std::size_t kMostBytesPerCall = std::size_t{1} << 26;

/// One of gzip, bzip2, xz and zstd.
struct Compression;

/// These give null for a file that is not compressed.
const Compression* compression_by_content(std::string_view bytes);
const Compression* compression_by_name(std::string_view name);

std::string without_compression_suffix(std::string_view name);

/// The most bytes that a file of `packed` bytes may unpack to.
std::size_t expansion_limit(std::size_t packed);

[[noreturn]] void refuse_expansion(std::string_view name, std::size_t limit);

/// The contents of every stream in `input`, then a newline.
Buffer decompress(const Compression& compression, const Input& input, std::size_t limit);

/// One stream. A file may hold any number of them, so they can be made in parallel.
std::string compress(const Compression& compression, std::string_view bytes);

}  // namespace fibril::io
