#include "io/binary/npz_descriptor.hpp"

namespace fibril::io {
namespace {

/// The layout that is written. It rises when a reader of an earlier one would misread the file.
constexpr std::int64_t kLayoutVersion = 2;
/// Parsed JSON takes many times the memory of its text. A descriptor of rank 64 has under 8 KiB.
constexpr std::size_t kMaxDescriptorBytes = 1 << 20;

}  // namespace

Json parse_descriptor_json(std::string_view text) {
  if (text.size() > kMaxDescriptorBytes) {
    fail(ErrorKind::Value, "the header is longer than 1 MiB");
  }
  return parse_object(text);
}

void parse_common_fields(const Json& section, Descriptor& descriptor) {
  if (const std::int64_t version = count_field(section, "version"); version > kLayoutVersion) {
    fail(ErrorKind::Value, "this is version {} of the file, and up to {} is read; update Fibril",
         version, kLayoutVersion);
  }
  descriptor.shape = counts_field(section, "shape");
  descriptor.format =
      Format::parse(text_field(section, "format"), static_cast<int>(descriptor.shape.size()));
  const Json& arrays = field(section, "arrays");
  if (!arrays.is_object()) {
    fail(ErrorKind::Value, "the header's 'arrays' is not an object");
  }
  for (auto array = arrays.begin(); array != arrays.end(); ++array) {
    descriptor.renamed[array.key()] = text_field(arrays, array.key());
  }
}

Descriptor parse_descriptor(std::string_view text) {
  const Json header = parse_descriptor_json(text);
  Descriptor descriptor;
  parse_common_fields(header, descriptor);
  descriptor.dtype = parse_dtype(text_field(header, "dtype"));
  descriptor.stored_values = count_field(header, "stored_values");
  descriptor.has_fill = field(header, "has_fill") == true;
  return descriptor;
}

std::string print_descriptor(const Descriptor& descriptor) {
  return Json{{"version", kLayoutVersion},
              {"shape", descriptor.shape},
              {"format", descriptor.format.to_string()},
              {"dtype", name_of(descriptor.dtype)},
              {"stored_values", descriptor.stored_values},
              {"has_fill", descriptor.has_fill},
              {"arrays", descriptor.renamed}}
      .dump();
}

}  // namespace fibril::io
