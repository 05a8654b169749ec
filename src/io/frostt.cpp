// FROSTT: a line per entry, its coordinates and then its value. A comment may give the shape.

#include <algorithm>

#include "io/assemble.hpp"
#include "io/entry_parser.hpp"
#include "io/entry_printer.hpp"
#include "io/file_format.hpp"
#include "io/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

/// The sizes of a `# shape 8 37 10` comment that comes before `body`.
std::optional<Shape> declared_shape(const Input& input, const char* body) {
  for (const char* line = input.bytes().data(); line < body; line = next_line(line)) {
    if (!is_comment_mark(*skip_blanks(line))) {
      continue;
    }
    const std::vector<std::string_view> words = words_at(skip_comment_marks(line));
    if (words.empty() || (lowercase(words[0]) != "shape" && lowercase(words[0]) != "shape:")) {
      continue;
    }
    const bool is_prose = words.size() > 1 && words[1].find_first_of("+-0123456789") != 0;
    if (!is_prose) {
      Shape shape;
      for (const std::string_view word : std::span(words).subspan(1)) {
        shape.push_back(parse_size(input, word.data()));
      }
      return shape;
    }
  }
  return std::nullopt;
}

/// A mode without bounds for each coordinate of the first entry.
Shape unbounded_shape(const Input& input, const char* body) {
  const std::size_t numbers = words_at(body).size();
  if (numbers < 2) {
    refuse_at(input, body,
              numbers == 0 ? "the file has no entries, and no line such as '# shape 8 37 10'"
                           : "an entry is its coordinates and its value, separated by blanks");
  }
  Shape shape(numbers - 1, kMaxInt64);
  return shape;
}

/// Parses entries that count from 1, or from 0 if a 0 occurs. The shape is the least that fits.
Entries parse_and_fit(const Input& input, const char* body, EntryLayout layout) {
  std::ranges::fill(layout.shape, kMaxInt64);
  layout.base = 0;
  Entries entries = parse_entries(input, body, layout);
  const bool counts_from_one =
      std::ranges::none_of(entries.coordinates, [](const IndexArray& array) {
        return std::ranges::count(array.buffer.as<std::int64_t>(), 0) > 0;
      });
  for (std::size_t mode = 0; mode < entries.shape.size(); ++mode) {
    std::int64_t extent = 0;
    for (std::int64_t& coordinate : entries.coordinates[mode].buffer.as<std::int64_t>()) {
      coordinate -= counts_from_one ? 1 : 0;
      extent = std::max(extent, coordinate + 1);
    }
    entries.shape[mode] = extent;
  }
  return entries;
}

/// Integers are parsed as such when they are asked for, since a float64 does not hold them all.
DType parsed_dtype(std::optional<DType> wanted) {
  if (!wanted || !is_integer(*wanted)) {
    return DType::Float64;
  }
  return *wanted == DType::UInt64 ? DType::UInt64 : DType::Int64;
}

Tensor read_frostt(const Input& input, const ReadOptions& options) {
  const char* body = skip_to_data(input, input.bytes().data());
  std::optional<Shape> shape = declared_shape(input, body);
  if (options.shape &&
      (body == end_of(input) || words_at(body).size() == options.shape->size() + 1)) {
    shape = options.shape;
  }
  const EntryLayout layout{shape ? *shape : unbounded_shape(input, body), 1,
                           parsed_dtype(options.dtype)};
  if (layout.shape.size() > kMaxRank) {
    refuse_at(input, body,
              fmt::format("a tensor may have {} modes, and this one has {}", kMaxRank,
                          layout.shape.size()));
  }
  Entries entries = parse_and_fit(input, body, layout);
  if (shape && !std::ranges::equal(entries.shape, *shape, std::less_equal{})) {
    // Parsing against the declared shape finds the line to refuse.
    entries = parse_entries(input, body, layout);
  }
  entries.shape = shape.value_or(entries.shape);
  if (entries.shape.size() == 2 && std::ranges::max(entries.shape) <= kMaxInt32) {
    for (IndexArray& coordinates : entries.coordinates) {
      coordinates = convert_indices(coordinates, DType::Int32);
    }
  }
  return assemble(entries);
}

void write_frostt(Output& output, const Tensor& tensor) {
  if (is_complex(tensor.dtype())) {
    fail(ErrorKind::Type, "cannot write {}: FROSTT has no complex values; use .mtx or .npy",
         output.name());
  }
  const Entries entries = entries_to_print(output, tensor);
  std::string header = "# shape";
  for (const std::int64_t extent : tensor.shape()) {
    header += fmt::format(" {}", extent);
  }
  output.write(header + '\n');
  print_entries(output, entries);
}

}  // namespace

const FileFormat kFrostt{".tns", nullptr, read_frostt, write_frostt};

}  // namespace fibril::io
