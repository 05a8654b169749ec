// bzip2, xz and zstd.

#include <bzlib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>

#include "base/fail.hpp"
#include "io/streams/compression.hpp"
#include "io/streams/growing_buffer.hpp"

namespace fibril::io {
namespace {

/// The history that a stream may ask its decoder to keep: 1 GiB, 8 times that of any preset.
constexpr int kMaxWindowBits = 30;

constexpr int kBzip2Level = 9;
/// Higher levels of these mostly look further back, and our streams are short.
constexpr int kXzLevel = 2;
constexpr int kZstdLevel = 3;

enum class Status : std::uint8_t { Unfinished, Finished, Damaged, WideWindow, NoMemory };

struct Step {
  Status status;
  std::size_t consumed;
  std::size_t produced;
};

void require_memory(bool obtained, std::string_view codec) {
  if (!obtained) {
    fail(ErrorKind::Memory, "out of memory in {}", codec);
  }
}

class Bzip2Decoder {
 public:
  static constexpr std::string_view kName = "bzip2";

  Bzip2Decoder() { require_memory(BZ2_bzDecompressInit(&stream_, 0, 0) == BZ_OK, kName); }
  Bzip2Decoder(const Bzip2Decoder&) = delete;
  Bzip2Decoder& operator=(const Bzip2Decoder&) = delete;
  ~Bzip2Decoder() { BZ2_bzDecompressEnd(&stream_); }

  Step run(std::string_view packed, std::span<std::byte> room) {
    stream_.next_in = const_cast<char*>(packed.data());
    stream_.avail_in = static_cast<unsigned>(packed.size());
    stream_.next_out = reinterpret_cast<char*>(room.data());
    stream_.avail_out = static_cast<unsigned>(room.size());
    const Status status = status_of(BZ2_bzDecompress(&stream_));
    return {status, packed.size() - stream_.avail_in, room.size() - stream_.avail_out};
  }

 private:
  static Status status_of(int result) {
    switch (result) {
      case BZ_OK: return Status::Unfinished;
      case BZ_STREAM_END: return Status::Finished;
      case BZ_MEM_ERROR: return Status::NoMemory;
      default: return Status::Damaged;
    }
  }

  bz_stream stream_{};
};

class XzDecoder {
 public:
  static constexpr std::string_view kName = "xz";

  XzDecoder() {
    // The limit counts the decoder's own state too, and the next size of window is half as much
    // again.
    constexpr std::uint64_t kLimit = (std::uint64_t{1} << kMaxWindowBits) / 4 * 5;
    require_memory(lzma_stream_decoder(&stream_, kLimit, 0) == LZMA_OK, kName);
  }
  XzDecoder(const XzDecoder&) = delete;
  XzDecoder& operator=(const XzDecoder&) = delete;
  ~XzDecoder() { lzma_end(&stream_); }

  Step run(std::string_view packed, std::span<std::byte> room) {
    stream_.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<std::uint8_t*>(room.data());
    stream_.avail_out = room.size();
    const Status status = status_of(lzma_code(&stream_, LZMA_RUN));
    return {status, packed.size() - stream_.avail_in, room.size() - stream_.avail_out};
  }

 private:
  static Status status_of(lzma_ret result) {
    switch (result) {
      case LZMA_OK: return Status::Unfinished;
      case LZMA_STREAM_END: return Status::Finished;
      case LZMA_MEMLIMIT_ERROR: return Status::WideWindow;
      case LZMA_MEM_ERROR: return Status::NoMemory;
      default: return Status::Damaged;
    }
  }

  lzma_stream stream_{};
};

class ZstdDecoder {
 public:
  static constexpr std::string_view kName = "zstd";

  ZstdDecoder() {
    require_memory(context_ != nullptr, kName);
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowBits);
  }

  Step run(std::string_view packed, std::span<std::byte> room) {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const Status status = status_of(ZSTD_decompressStream(context_.get(), &out, &in));
    return {status, in.pos, out.pos};
  }

 private:
  static Status status_of(std::size_t result) {
    switch (ZSTD_getErrorCode(result)) {
      case ZSTD_error_no_error: return result == 0 ? Status::Finished : Status::Unfinished;
      case ZSTD_error_frameParameter_windowTooLarge: return Status::WideWindow;
      case ZSTD_error_memory_allocation: return Status::NoMemory;
      default: return Status::Damaged;
    }
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
};

void check_step(const Step& step, std::string_view codec, std::string_view name) {
  require_memory(step.status != Status::NoMemory, codec);
  if (step.status == Status::WideWindow) {
    fail(ErrorKind::Value, "{}: the {} data asks for a window of over 1 GiB; unpack it first", name,
         codec);
  }
  const bool starved = step.status == Status::Unfinished && step.consumed + step.produced == 0;
  if (starved || step.status == Status::Damaged) {
    fail(ErrorKind::Value, "{}: the {} data is truncated or damaged", name, codec);
  }
}

/// Only zeros may lie between the streams and after them: anything else may be a damaged stream.
template <class Decoder>
Buffer decode(std::string_view packed, std::string_view name, std::size_t limit) {
  GrowingBuffer contents(std::min(packed.size() * kUsualExpansion, limit));
  std::size_t total = 0;
  while (!packed.empty()) {
    Decoder decoder;
    for (Step step{}; step.status != Status::Finished;) {
      if (contents.room() == 0) {
        contents.grow();
      }
      step = decoder.run(packed.substr(0, kMostBytesPerCall),
                         {contents.end(), std::min(contents.room(), kMostBytesPerCall)});
      check_step(step, Decoder::kName, name);
      packed.remove_prefix(step.consumed);
      contents.advance(step.produced);
      total += step.produced;
      if (total > limit) {
        refuse_expansion(name, limit);
      }
    }
    packed.remove_prefix(std::min(packed.find_first_not_of('\0'), packed.size()));
  }
  return contents.finish();
}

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

std::string encode_bzip2(std::string_view bytes) {
  // The bound that the library states.
  std::string packed(bytes.size() + bytes.size() / 100 + 601, '\0');
  auto size = static_cast<unsigned>(packed.size());
  ensure(size == packed.size(), "a bzip2 stream of over 4 GiB");
  const int result =
      BZ2_bzBuffToBuffCompress(packed.data(), &size, const_cast<char*>(bytes.data()),
                               static_cast<unsigned>(bytes.size()), kBzip2Level, 0, 0);
  require_memory(result == BZ_OK, Bzip2Decoder::kName);
  packed.resize(size);
  return packed;
}

std::string encode_xz(std::string_view bytes) {
  std::string packed(lzma_stream_buffer_bound(bytes.size()), '\0');
  std::size_t size = 0;
  const lzma_ret result = lzma_easy_buffer_encode(
      kXzLevel, LZMA_CHECK_CRC64, nullptr, reinterpret_cast<const std::uint8_t*>(bytes.data()),
      bytes.size(), reinterpret_cast<std::uint8_t*>(packed.data()), &size, packed.size());
  require_memory(result == LZMA_OK, XzDecoder::kName);
  packed.resize(size);
  return packed;
}

std::string encode_zstd(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                        ZSTD_freeCCtx);
  require_memory(context != nullptr, ZstdDecoder::kName);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kZstdLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  require_memory(ZSTD_isError(size) == 0, ZstdDecoder::kName);
  packed.resize(size);
  return packed;
}

}  // namespace

const Compression kBzip2{".bz2", is_bzip2, decode<Bzip2Decoder>, encode_bzip2};
const Compression kXz{".xz", is_xz, decode<XzDecoder>, encode_xz};
const Compression kZstd{".zst", is_zstd, decode<ZstdDecoder>, encode_zstd};

}  // namespace fibril::io
