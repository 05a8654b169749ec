#include "io/streams/compression.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/system.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// The most that one layer of gzip, xz or zstd can reach, or bzip2 in the streams that we write.
constexpr std::size_t kMaxExpansion = 32768;
/// Any file may unpack to this, since a constant array shrinks without bound.
constexpr std::size_t kAlwaysAllowedBytes = std::size_t{1} << 30;

constexpr std::array kCompressions{&kGzip, &kBzip2, &kXz, &kZstd};

template <class Test>
const Compression* find_compression(const Test& test) {
  const auto* const found = std::ranges::find_if(kCompressions, test);
  return found == kCompressions.end() ? nullptr : *found;
}

}  // namespace

const Compression* compression_by_content(std::string_view bytes) {
  return find_compression([&](const Compression* each) { return each->has_signature(bytes); });
}

const Compression* compression_by_name(std::string_view name) {
  const std::string lower = lowercase(name);
  return find_compression([&](const Compression* each) { return lower.ends_with(each->suffix); });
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

}  // namespace fibril::io
