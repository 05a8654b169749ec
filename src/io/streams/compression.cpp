#include "io/streams/compression.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/system.hpp"
#include "io/streams/gzip.hpp"
#include "io/streams/streams.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {

struct Compression {
  std::string_view suffix;
  bool (*has_signature)(std::string_view bytes);
  Buffer (*decode)(std::string_view packed, std::string_view name, std::size_t limit);
  std::string (*encode)(std::string_view bytes);
};

namespace {

/// The most that one layer of gzip, xz or zstd can reach, or bzip2 in the streams that we write.
constexpr std::size_t kMaxExpansion = 32768;
/// Any file may unpack to this, since a constant array shrinks without bound.
constexpr std::size_t kAlwaysAllowedBytes = std::size_t{1} << 30;

/// The signature is text, so the level and the first byte of a block or of the end count too.
bool is_bzip2(std::string_view bytes) {
  return bytes.size() > 4 && bytes.starts_with("BZh") && bytes[3] >= '1' && bytes[3] <= '9' &&
         (bytes.substr(4).starts_with("1AY") || bytes[4] == '\x17');
}

bool is_xz(std::string_view bytes) {
  return bytes.starts_with("\3757zXZ");
}

/// pzstd starts with a skippable frame.
bool is_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd") ||
         (bytes.size() > 4 && (bytes[0] & 0xf0) == 0x50 && bytes.substr(1, 3) == "\x2a\x4d\x18");
}

constexpr std::array<Compression, 4> kCompressions{{
    {".gz", is_gzip, gunzip, gzip},
    {".bz2", is_bzip2, decode_bzip2, encode_bzip2},
    {".xz", is_xz, decode_xz, encode_xz},
    {".zst", is_zstd, decode_zstd, encode_zstd},
}};

template <class Test>
const Compression* find_compression(const Test& test) {
  const auto* const found = std::ranges::find_if(kCompressions, test);
  return found == kCompressions.end() ? nullptr : found;
}

}  // namespace

const Compression* compression_by_content(std::string_view bytes) {
  return find_compression([&](const Compression& each) { return each.has_signature(bytes); });
}

const Compression* compression_by_name(std::string_view name) {
  const std::string lower = lowercase(name);
  return find_compression([&](const Compression& each) { return lower.ends_with(each.suffix); });
}

std::string without_compression_suffix(std::string_view name) {
  const Compression* compression = compression_by_name(name);
  name.remove_suffix(compression == nullptr ? 0 : compression->suffix.size());
  return std::string(name);
}

std::size_t expansion_limit(std::size_t packed) {
  return std::max(kAlwaysAllowedBytes, packed * kMaxExpansion);
}

void refuse_expansion(std::string_view name, std::size_t limit) {
  fail(ErrorKind::Value,
       "{}: this unpacks to more than {}, the limit for a file of its size; if you trust it, "
       "unpack it first",
       name, describe_bytes(static_cast<double>(limit)));
}

Buffer decompress(const Compression& compression, const Input& input, std::size_t limit) {
  Buffer contents = compression.decode(input.bytes(), input.name, limit);
  input.check_unchanged();
  return contents;
}

std::string compress(const Compression& compression, std::string_view bytes) {
  return compression.encode(bytes);
}

}  // namespace fibril::io
