#include "io/tables/declaration.hpp"

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// Negative if `word` is anything but digits.
std::int64_t plain_count(std::string_view word) {
  std::int64_t count = -1;
  const char* const end = word.data() + word.size();
  return std::from_chars(word.data(), end, count).ptr == end ? count : -1;
}

bool has_fault(const Shape& counts) {
  return std::ranges::any_of(counts, [](std::int64_t count) { return count < 0; });
}

Shape plain_counts(std::span<const std::string_view> words) {
  Shape counts(words.size());
  std::ranges::transform(words, counts.begin(), plain_count);
  return counts;
}

std::optional<Declaration> own_declaration(const Input& input, const Sheet& sheet) {
  for (const std::string& comment : sheet.comments) {
    if (!comment.starts_with("fibril: edges") && !comment.starts_with("fibril: table")) {
      continue;
    }
    // A spreadsheet pads the comment with separators.
    const std::string line = comment.substr(0, comment.find_first_of(",;|")) + '\n';
    const std::vector<std::string_view> words = words_at(line.data());
    Declaration found{words[1] == "edges", plain_counts(std::span(words).subspan(2))};
    if (found.shape.size() > 2 || (found.is_edges && found.shape.size() < 2) ||
        has_fault(found.shape)) {
      fail(ErrorKind::Value, "{}: the comment {} does not give a shape", input.name,
           quote(comment));
    }
    return found;
  }
  return std::nullopt;
}

/// The rest of the first comment that starts with `key`, or nothing.
std::string_view comment_field(const Sheet& sheet, std::string_view key) {
  for (const std::string_view comment : sheet.comments) {
    if (comment.starts_with(key)) {
      const std::string_view rest = comment.substr(key.size());
      return rest.substr(0, rest.find_last_not_of(" \t") + 1);
    }
  }
  return {};
}

std::optional<Declaration> octave_declaration(const Input& input, const Sheet& sheet) {
  const std::string_view type = comment_field(sheet, "type: ");
  const Shape shape{plain_count(comment_field(sheet, "rows: ")),
                    plain_count(comment_field(sheet, "columns: "))};
  const bool has_modes = !comment_field(sheet, "ndims: ").empty();
  if (comment_field(sheet, "name: ").empty() || !type.ends_with("matrix") ||
      (has_fault(shape) && !has_modes)) {
    return std::nullopt;
  }
  if (type == "matrix" && !has_modes) {
    return Declaration{false, shape[1] == 1 ? Shape{shape[0]} : shape};
  }
  if (type != "sparse matrix" || has_modes) {
    fail(ErrorKind::Value,
         "{}: of Octave's types, only a real matrix of two modes is read, and this is {}; write "
         "it with csvwrite",
         input.name, has_modes ? "an array with ndims" : quote(type));
  }
  return Declaration{true, shape, 1};
}

/// The largest id of `edges`, unless one of them is no edge within `shape` by either base.
std::optional<std::int64_t> largest_id_within(std::span<const Row> edges, const Shape& shape) {
  std::int64_t largest = 0;
  for (const Row& edge : edges) {
    if (edge.size() < 2 || edge.size() > 3) {
      return std::nullopt;
    }
    const Shape ids = plain_counts(std::span(edge).first(2));
    if (has_fault(ids) || ids[0] > shape[0] || ids[1] > shape[1]) {
      return std::nullopt;
    }
    largest = std::max({largest, ids[0], ids[1]});
  }
  return largest;
}

}  // namespace

std::optional<Declaration> find_declaration(const Input& input, const Sheet& sheet) {
  const std::optional<Declaration> own = own_declaration(input, sheet);
  return own ? own : octave_declaration(input, sheet);
}

std::optional<Declaration> find_size_line(const Input& input, const Sheet& sheet,
                                          const ReadOptions& options) {
  const bool is_told = options.header == true;
  if (options.header == false || sheet.has_header() != is_told ||
      sheet.sample.size() < (is_told ? 1 : 2)) {
    return std::nullopt;
  }
  const Row& first = is_told ? sheet.header : sheet.sample[0];
  const std::span<const Row> edges = std::span(sheet.sample).subspan(is_told ? 0 : 1);
  const Shape sizes = plain_counts(first);
  if (sizes.size() < 2 || sizes.size() > 3 || has_fault(sizes) ||
      sizes.back() < std::ssize(edges)) {
    return std::nullopt;
  }
  const Shape shape{sizes[0], sizes[sizes.size() - 2]};
  const std::optional<std::int64_t> largest = largest_id_within(edges, shape);
  if (!largest ||
      RowReader(input, sheet.body, sheet.dialect, {}).count() - (is_told ? 0 : 1) != sizes.back()) {
    return std::nullopt;
  }
  if (!is_told && first.size() == edges[0].size() && std::min(sizes[0], sizes[1]) <= *largest) {
    refuse_at(input, sheet.body,
              "this row may be an edge, or the sizes of what follows; set the option header to "
              "true for sizes, or to false for an edge");
  }
  return Declaration{true, shape};
}

}  // namespace fibril::io
