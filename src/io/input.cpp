#include "io/input.hpp"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/fail.hpp"
#include "io/growing_buffer.hpp"
#include "io/gzip.hpp"

namespace fibril::io {
namespace {

/// Room beyond a file's stated size: enough to see its end, and a start for a pipe.
constexpr std::size_t kSpareBytes = 4096;

struct Packing {
  std::string_view signature;
  std::string_view name;
};

constexpr std::array<Packing, 4> kUnreadPackings{{
    {"BZh", "bzip2"},
    {"\3757zXZ", "xz"},
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"PK\3\4", "zip"},
}};

[[noreturn]] void refuse_unreadable(const std::string& name) {
  fail(ErrorKind::Os, "cannot read {}: {}", name, std::generic_category().message(errno));
}

Buffer read_all(const std::string& name) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(name.c_str(), "rbe"),
                                                             std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    refuse_unreadable(name);
  }
  GrowingBuffer contents(static_cast<std::size_t>(status.st_size) + kSpareBytes);
  for (;;) {
    contents.advance(std::fread(contents.end(), 1, contents.room(), file.get()));
    if (std::ferror(file.get()) != 0) {
      refuse_unreadable(name);
    }
    if (std::feof(file.get()) != 0) {
      return contents.finish();
    }
    contents.grow();
  }
}

/// Numbers and keywords are ASCII, so any other character may as well be a question mark.
Buffer narrow_utf16(std::string_view bytes, bool big_endian) {
  GrowingBuffer text(bytes.size() / 2);
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const auto high = static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]);
    const auto low = static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
    *text.end() = high == 0 && low < 0x80 ? std::byte{low} : std::byte{'?'};
    text.advance(1);
  }
  return text.finish();
}

Buffer without_byte_order_mark(const Input& input) {
  const std::string_view bytes = input.bytes();
  if (bytes.starts_with("\xef\xbb\xbf")) {
    return {input.storage.data() + 3, input.storage.bytes() - 3, input.storage.owner()};
  }
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return narrow_utf16(bytes.substr(2), bytes[0] == '\xfe');
  }
  return input.storage;
}

}  // namespace

Input load(const std::filesystem::path& path) {
  Input input{path.string(), read_all(path.string())};
  if (is_gzip(input.bytes())) {
    input.storage = gunzip(input.bytes(), input.name);
  }
  for (const Packing& packing : kUnreadPackings) {
    if (input.bytes().starts_with(packing.signature)) {
      fail(ErrorKind::Value, "{}: this is a {} file, and only gzip is read; unpack it first",
           input.name, packing.name);
    }
  }
  input.storage = without_byte_order_mark(input);
  return input;
}

}  // namespace fibril::io
