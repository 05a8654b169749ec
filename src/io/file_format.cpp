#include "io/file_format.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/streams/compression.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// Signatures are tried in this order.
constexpr std::array kFileFormats{&kMatrixMarket, &kTtx,      &kFrostt,        &kNpy, &kNpz,
                                  &kSafetensors,  &kSmtx,     &kHarwellBoeing, &kCsv, &kTsv,
                                  &kPlainText,    &kEdgeList, &kTable,         &kPng};
constexpr std::array kCellFormats{&kCsv, &kTsv, &kPlainText, &kEdgeList, &kTable, &kUnnamedText};

std::string known_extensions() {
  return join(kFileFormats, " ", [](const FileFormat* format) { return format->extensions; });
}

const FileFormat* by_extension(std::string_view extension) {
  const auto* const found = std::ranges::find_if(kFileFormats, [&](const FileFormat* format) {
    return std::ranges::count(words_at(fmt::format("{}\n", format->extensions).c_str()),
                              lowercase(extension)) > 0;
  });
  return found == kFileFormats.end() ? nullptr : *found;
}

const FileFormat* by_name(std::string_view name) {
  const std::string inner = without_compression_suffix(name);
  return by_extension(inner.substr(std::min(inner.rfind('.'), inner.size())));
}

const FileFormat& by_option(std::string_view option) {
  const FileFormat* format =
      by_extension(fmt::format("{}{}", option.starts_with('.') ? "" : ".", option));
  if (format == nullptr) {
    std::string names = known_extensions();
    std::erase(names, '.');
    fail(ErrorKind::Value, "unknown file format {}; choose from: {}", quote(option), names);
  }
  return *format;
}

bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' && !is_blank(letter) && !is_line_end(letter);
  });
}

const FileFormat& by_contents_or_name(const Input& input) {
  for (const FileFormat* format : kFileFormats) {
    if (format->has_signature != nullptr && format->has_signature(input.bytes())) {
      return *format;
    }
  }
  if (const FileFormat* format = by_name(input.inner_name)) {
    return *format;
  }
  if (!is_text(input.bytes())) {
    fail(ErrorKind::Value,
         "{}: neither the contents nor the name show a file format; those read are {}", input.name,
         known_extensions());
  }
  return input.bytes().starts_with("# shape ") ? kFrostt : kUnnamedText;
}

}  // namespace

const FileFormat& format_to_read(const Input& input, const ReadOptions& options) {
  const FileFormat& format =
      options.file_format ? by_option(*options.file_format) : by_contents_or_name(input);
  const bool is_for_cells = options.undirected || options.renumber || options.header.has_value() ||
                            options.decimal || options.keep_empty_rows ||
                            (options.base && &format != &kFrostt);
  if (is_for_cells && std::ranges::count(kCellFormats, &format) == 0) {
    fail(ErrorKind::Value,
         "{}: undirected, base, renumber, header, decimal and keep_empty_rows are for edge lists "
         "and tables",
         input.name);
  }
  return format;
}

const FileFormat& format_to_write(const std::string& name, const WriteOptions& options) {
  const FileFormat* format = options.file_format ? &by_option(*options.file_format) : by_name(name);
  if (format == nullptr) {
    fail(ErrorKind::Value,
         "cannot write {}: the name must end with one of {}, and may add .gz, .bz2, .xz or .zst; "
         "for any other name, set the option file_format (--to on the command line)",
         name, known_extensions());
  }
  if (format->write == nullptr) {
    fail(ErrorKind::Value, "cannot write {}: this file format is only read", name);
  }
  return *format;
}

}  // namespace fibril::io
