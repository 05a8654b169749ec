// NumPy's .npy: a signature, a version, a Python dictionary that describes the array, its bytes.

#include "io/binary/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "io/file_format.hpp"
#include "io/text/lines.hpp"
#include "tensor/arrays.hpp"
#include "tensor/dense.hpp"

namespace fibril::io {
namespace {

constexpr std::string_view kNpySignature = "\x93NUMPY";
/// The signature and the two bytes of the version.
constexpr std::size_t kPreambleBytes = 8;
/// NumPy's letter for each `DTypeKind`.
constexpr std::string_view kKindLetters = "buifc";

struct NpyHeader {
  std::string_view type;  ///< without the byte order, such as `f8`
  bool big_endian = false;
  bool by_columns = false;
  Shape shape;
  std::string_view data;  ///< all that follows the header
};

[[noreturn]] void refuse(const Input& input, std::string_view cause) {
  fail(ErrorKind::Value, "{}: {}", input.name, cause);
}

std::string type_code(DType dtype) {
  return fmt::format("{}{}", kKindLetters[static_cast<int>(kind_of(dtype))], size_of(dtype));
}

std::string_view trim_start(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The dictionary from the value of `key` on.
std::string_view find_value(const Input& input, std::string_view dictionary, std::string_view key) {
  const std::size_t at = dictionary.find(key);
  if (at == std::string_view::npos) {
    refuse(input, fmt::format("the .npy header has no '{}'", key));
  }
  return trim_start(trim_start(dictionary.substr(at + key.size()), "'\""), " :");
}

void parse_type(const Input& input, std::string_view value, NpyHeader& header) {
  if (value.starts_with('[')) {
    fail(ErrorKind::Type, "{}: this is an array of records; save one of its fields", input.name);
  }
  value = trim_start(value, "'\"");
  value = value.substr(0, value.find_first_of("'\""));
  header.big_endian = value.starts_with('>');
  header.type = trim_start(value, "<>|=");
  if (header.type.starts_with('O')) {
    fail(ErrorKind::Type,
         "{}: items of type {} are pickled, and are never loaded; save an array of "
         "numbers, or a sparse matrix with scipy.sparse.save_npz",
         input.name, quote(value));
  }
}

DType number_type(const Input& input, const NpyHeader& header) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype != DType::BFloat16 && type_code(info.dtype) == header.type) {
      return info.dtype;
    }
  }
  fail(ErrorKind::Type,
       "{}: cannot read items of type {}; save an array of bools, or of numbers of up to 64 bits",
       input.name, quote(header.type));
}

Shape parse_shape(const Input& input, std::string_view value) {
  Shape shape;
  // Python 2 wrote an L after a long integer.
  for (value = trim_start(value, "( "); !value.starts_with(')'); value = trim_start(value, "L, ")) {
    const auto [next, error] =
        std::from_chars(value.data(), value.data() + value.size(), shape.emplace_back());
    if (error != std::errc{} || shape.back() < 0 || shape.size() > kMaxRank) {
      refuse(input,
             fmt::format("the .npy header's shape is not a tuple of up to {} sizes", kMaxRank));
    }
    value.remove_prefix(next - value.data());
  }
  return shape;
}

NpyHeader parse_npy_header(const Input& input) {
  const std::string_view bytes = input.bytes();
  if (!bytes.starts_with(kNpySignature)) {
    refuse(input, "this is not a .npy file, which starts with \\x93NUMPY");
  }
  std::uint32_t length = 0;
  if (bytes.size() < kPreambleBytes + sizeof(length)) {
    refuse(input, "the file ends within its header");
  }
  const int version = static_cast<unsigned char>(bytes[kNpySignature.size()]);
  if (version < 1 || version > 3) {
    refuse(input, fmt::format("this is version {} of .npy, and 1 to 3 are read", version));
  }
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::memcpy(&length, bytes.data() + kPreambleBytes, length_bytes);
  const std::size_t end = kPreambleBytes + length_bytes + length;
  if (end > bytes.size()) {
    refuse(input, "the file ends within its header");
  }
  const std::string_view dictionary = bytes.substr(end - length, length);
  NpyHeader header;
  header.data = bytes.substr(end);
  parse_type(input, find_value(input, dictionary, "descr"), header);
  const std::string_view order = find_value(input, dictionary, "fortran_order");
  header.by_columns = order.starts_with("True");
  if (!header.by_columns && !order.starts_with("False")) {
    refuse(input, "the .npy header's fortran_order is neither True nor False");
  }
  header.shape = parse_shape(input, find_value(input, dictionary, "shape"));
  return header;
}

void reverse_bytes(const Buffer& values, std::size_t item_bytes) {
  visit_item(item_bytes, [&]<class Item>(Item) {
    for (auto& item : values.as<std::array<std::byte, sizeof(Item)>>()) {
      std::ranges::reverse(item);
    }
  });
}

Format reversed_modes(int rank) {
  Format format = Format::row_major(rank);
  std::ranges::reverse(format.levels);
  return format;
}

std::string make_header(std::string_view type, const Shape& shape, bool by_columns) {
  std::string sizes;
  for (const std::int64_t extent : shape) {
    sizes += fmt::format("{},", extent);
  }
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}",
                                       type, by_columns ? "True" : "False", sizes);
  constexpr std::int64_t kStart = kPreambleBytes + 2;
  const std::int64_t length =
      round_up(kStart + std::ssize(dictionary) + 1, Buffer::kAlignment) - kStart;
  dictionary.resize(length - 1, ' ');
  const std::string version_and_length{1, 0, static_cast<char>(length % 256),
                                       static_cast<char>(length / 256)};
  return fmt::format("{}{}{}\n", kNpySignature, version_and_length, dictionary);
}

void write_npy(Output& output, const Tensor& tensor) {
  if (tensor.dtype() == DType::BFloat16) {
    fail(ErrorKind::Type,
         "cannot write {}: .npy has no bfloat16; use .npz or .safetensors, or convert to float32",
         output.name());
  }
  const bool by_columns = tensor.rank() > 1 && tensor.format() == reversed_modes(tensor.rank());
  const Tensor dense = by_columns ? tensor.as_format(tensor.format()) : tensor.to_dense();
  output.write(npy_header(dense.dtype(), dense.shape(), by_columns));
  output.write({dense.values().as<char>().data(), dense.nnz() * size_of(dense.dtype())});
}

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(kNpySignature);
}

Tensor read_file(const Input& input, const ReadOptions& /*options*/) {
  return read_npy(input);
}

}  // namespace

Tensor read_npy(const Input& input) {
  const NpyHeader header = parse_npy_header(input);
  const DType dtype = number_type(input, header);
  const std::int64_t promised = saturating_multiply(saturating_product(header.shape),
                                                    static_cast<std::int64_t>(size_of(dtype)));
  if (std::ssize(header.data) != promised) {
    refuse(
        input,
        fmt::format("the header promises {} values of {}, which take {}{} bytes, and {} follow it",
                    describe_shape(header.shape), name_of(dtype),
                    promised == kMaxInt64 ? "over " : "", promised, header.data.size()));
  }
  const Buffer values = input.take(header.data);
  if (header.big_endian) {
    reverse_bytes(values, size_of(real_part_of(dtype)));
  }
  if (dtype == DType::Bool) {
    normalize_bools(values);
  }
  const int rank = static_cast<int>(header.shape.size());
  const Format format = header.by_columns ? reversed_modes(rank) : Format::row_major(rank);
  return {dense_pattern(header.shape, format), values, Scalar(0).cast(dtype)};
}

std::string read_npy_text(const Input& input) {
  const NpyHeader header = parse_npy_header(input);
  const bool is_wide = header.type.starts_with('U');
  if ((!is_wide && !header.type.starts_with('S')) || saturating_product(header.shape) != 1) {
    refuse(input, "this should be one string");
  }
  const std::size_t width = is_wide ? sizeof(char32_t) : 1;
  std::string text;
  for (std::size_t at = 0; at + width <= header.data.size(); at += width) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, header.data.data() + at, width);
    letter = is_wide && header.big_endian ? __builtin_bswap32(letter) : letter;
    text += letter <= '~' ? static_cast<char>(letter) : '?';
  }
  return text.substr(0, text.find('\0'));
}

std::string npy_header(DType dtype, const Shape& shape, bool by_columns) {
  return make_header((size_of(dtype) == 1 ? '|' : '<') + type_code(dtype), shape, by_columns);
}

std::string npy_of_text(std::string_view text) {
  std::string file = make_header(fmt::format("<U{}", text.size()), {}, false);
  for (const char letter : text) {
    file += {letter, 0, 0, 0};
  }
  return file;
}

void normalize_bools(const Buffer& values) {
  for (std::uint8_t& item : values.as<std::uint8_t>()) {
    item = item == 0 ? 0 : 1;
  }
}

const FileFormat kNpy{".npy", is_npy, read_file, write_npy};

}  // namespace fibril::io
