// FROSTT: a line per entry, its coordinates and then its value. A comment may give the shape.

#include <algorithm>

#include "io/file_format.hpp"
#include "io/text/assemble.hpp"
#include "io/text/entry_parser.hpp"
#include "io/text/entry_printer.hpp"
#include "io/text/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

Shape parse_shape(const Input& input, std::span<const std::string_view> words) {
  Shape shape;
  for (const std::string_view word : words) {
    shape.push_back(parse_size(input, word.data()));
  }
  return shape;
}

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
      return parse_shape(input, std::span(words).subspan(1));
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

/// Some tools start with a line for the rank, perhaps with the number of entries, and a line of
/// sizes. No list of entries starts so, since its lines are equally long. Moves `body` past them.
std::optional<Shape> parse_size_lines(const Input& input, const char*& body, EntryLayout& layout) {
  const std::vector<std::string_view> first = words_at(body);
  if (first.empty() || first.size() > 2) {
    return std::nullopt;
  }
  const char* second = skip_to_data(input, next_line(body));
  const std::vector<std::string_view> sizes = words_at(second);
  const char* third = skip_to_data(input, next_line(second));
  if (sizes.size() < 2 || first[0] != std::to_string(sizes.size()) ||
      words_at(third).size() != sizes.size() + 1) {
    return std::nullopt;
  }
  if (first.size() == 2) {
    layout.count = parse_size(input, first[1].data());
  }
  body = third;
  return parse_shape(input, sizes);
}

bool has_zero_coordinate(const Entries& entries) {
  return std::ranges::any_of(entries.coordinates, [](const IndexArray& array) {
    return visit_indices(array, [](auto items) { return std::ranges::count(items, 0) > 0; });
  });
}

/// Subtracts `base` from the coordinates, and makes the shape the least that fits.
void rebase_and_fit(Entries& entries, int base) {
  for (std::size_t mode = 0; mode < entries.shape.size(); ++mode) {
    entries.shape[mode] = visit_indices(entries.coordinates[mode], [&](auto coordinates) {
      std::int64_t extent = 0;
      for (auto& coordinate : coordinates) {
        coordinate -= base;
        extent = std::max<std::int64_t>(extent, coordinate + 1);
      }
      return extent;
    });
  }
}

Tensor read_frostt(const Input& input, const ReadOptions& options) {
  const char* body = skip_to_data(input, input.bytes().data());
  EntryLayout layout{.base = options.base.value_or(0),
                     .dtype = parsed_dtype(options.dtype),
                     .prefers_narrow = true,
                     .range = ValueRange(options.dtype)};
  std::optional<Shape> shape = parse_size_lines(input, body, layout);
  if (!shape) {
    shape = declared_shape(input, body);
  }
  if (options.shape &&
      (body == end_of(input) || words_at(body).size() == options.shape->size() + 1)) {
    shape = options.shape;
  }
  layout.shape = shape ? Shape(shape->size(), kMaxInt64) : unbounded_shape(input, body);
  if (layout.shape.size() > kMaxRank) {
    refuse_at(input, body,
              fmt::format("a tensor may have {} modes, and this one has {}", kMaxRank,
                          layout.shape.size()));
  }
  Entries entries = parse_entries(input, body, layout, options.progress);
  const bool guesses_one = !options.base && !has_zero_coordinate(entries);
  rebase_and_fit(entries, guesses_one ? 1 : 0);
  layout.base = guesses_one ? 1 : layout.base;
  if (!options.base && !guesses_one && options.notice) {
    options.notice(
        fmt::format("{}: a coordinate is 0, so all were read as counting from 0", input.name));
  }
  layout.shape = shape.value_or(entries.shape);
  if (!std::ranges::equal(entries.shape, layout.shape, std::less_equal{})) {
    // Parsing against the declared shape finds the line to refuse.
    parse_entries(input, body, layout);
  }
  entries.shape = layout.shape;
  return assemble(entries, duplicates_of(options));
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
