// Harwell-Boeing and Rutherford-Boeing: a title, a line of line counts, one with the type and the
// sizes, and one of Fortran formats. Then come CSC's pointers, rows and values, counting from 1.

#include "io/text/harwell_boeing.hpp"

#include <algorithm>
#include <array>

#include "io/file_format.hpp"
#include "io/text/assemble.hpp"
#include "io/text/compressed_lists.hpp"
#include "io/text/fortran.hpp"
#include "io/text/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

/// How far into a file its line with the type may be.
constexpr std::size_t kHeaderBytes = 1024;
/// Entries per listed variable. An elemental pattern has no values, so nothing else bounds them.
constexpr std::int64_t kMaxElementExpansion = 256;

struct HarwellHeader {
  const char* sizes = nullptr;  ///< the line
  std::optional<DType> field;
  Symmetry symmetry = Symmetry::General;
  bool is_elemental = false;
  /// Of an elemental matrix, the rows are its variables and each column lists an element's.
  ListLayout lists;
  std::int64_t value_count = 0;
  std::vector<FortranFormat> formats;  ///< of the pointers, the rows and any values
  bool has_right_hand_sides = false;
  const char* body = nullptr;
};

bool is_matrix_type(std::string_view word) {
  const std::string type = lowercase(word.substr(0, 4));
  const auto is_among = [](char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  return type.size() == 3 && is_among(type[0], "rcipq") && is_among(type[1], "urshz") &&
         is_among(type[2], "ae");
}

/// The line that starts with a type such as RUA, between one of numbers and one of formats.
const char* find_type_line(std::string_view bytes) {
  const char* const end = bytes.data() + std::min(bytes.size(), kHeaderBytes);
  std::array<const char*, 3> lines{"", "", ""};
  for (const char* at = bytes.data(); at < end; at = next_line(at)) {
    if (at = skip_blanks(at); ends_data(*at)) {
      continue;
    }
    lines = {lines[1], lines[2], at};
    if (*lines[0] >= '0' && *lines[0] <= '9' && *lines[2] == '(' &&
        is_matrix_type(word_at(lines[1]))) {
      return lines[1];
    }
  }
  return nullptr;
}

Symmetry symmetry_of(char letter) {
  switch (letter) {
    case 's': return Symmetry::Symmetric;
    case 'z': return Symmetry::SkewSymmetric;
    case 'h': return Symmetry::Hermitian;
    default: return Symmetry::General;
  }
}

std::optional<DType> field_of(char letter) {
  switch (letter) {
    case 'r': return DType::Float64;
    case 'c': return DType::Complex128;
    case 'i': return DType::Int64;
    default: return std::nullopt;
  }
}

HarwellHeader parse_type_line(const Input& input, const char* line) {
  const std::vector<std::string_view> words = words_at(line);
  const std::string type = lowercase(words[0]);
  HarwellHeader header{line, field_of(type[0]), symmetry_of(type[1]), type[2] == 'e'};
  const bool counts_values = header.is_elemental && header.field;
  if (words.size() < (counts_values ? 5 : 4)) {
    refuse_at(input, line,
              counts_values ? "expected the number of variables, of elements, of their listed "
                              "variables and of values"
                            : "expected the number of rows, of columns and of entries");
  }
  const auto size = [&](int word) { return parse_size(input, words[word].data()); };
  header.lists = {{size(1), size(2)}, true, size(3), 1};
  header.value_count = counts_values ? size(4) : header.lists.count;
  if (header.is_elemental && type[1] == 'r') {
    refuse_at(input, line, "rectangular elements are not read; assemble the matrix first");
  }
  if (!header.is_elemental && header.symmetry != Symmetry::General && size(1) != size(2)) {
    refuse_at(input, line,
              fmt::format("only a square matrix has a symmetry, and this shape is {}",
                          describe_shape(header.lists.shape)));
  }
  return header;
}

std::vector<FortranFormat> parse_formats(const Input& input, const char* at, std::size_t count) {
  std::vector<FortranFormat> formats;
  while (formats.size() < count) {
    const char* const start = at = skip_blanks(at);
    for (int depth = 0; !is_line_end(*at) && (depth > 0 || at == start); ++at) {
      depth += (*at == '(' ? 1 : 0) - (*at == ')' ? 1 : 0);
    }
    std::optional<FortranFormat> format = parse_fortran_format({start, at});
    if (!format) {
      refuse_at(input, start,
                fmt::format("expected a Fortran format such as {} for the {}, and found {}",
                            formats.size() < 2 ? "(16I5)" : "(1P,4E20.12)",
                            std::array{"pointers", "rows", "values"}[formats.size()],
                            quote({start, at})));
    }
    formats.push_back(std::move(*format));
  }
  return formats;
}

/// The line counts are not used, since the sizes and the formats give them.
HarwellHeader parse_harwell_header(const Input& input) {
  const char* type = find_type_line(input.bytes());
  if (type == nullptr) {
    refuse_at(input, input.bytes().data(),
              "a Harwell-Boeing file starts with a title, a line of counts, a line with a matrix "
              "type such as RUA and the sizes, and a line of formats such as (16I5)");
  }
  HarwellHeader header = parse_type_line(input, type);
  const char* formats = skip_to_data(input, next_line(type));
  header.formats = parse_formats(input, formats, header.field && header.value_count > 0 ? 3 : 2);
  header.body = next_line(formats);
  // Right-hand sides add a line, which starts with F if they are full and M if they are sparse.
  const char* next = skip_to_data(input, header.body);
  if (*next == 'F' || *next == 'f' || *next == 'M' || *next == 'm') {
    header.has_right_hand_sides = true;
    header.body = next_line(next);
  }
  return header;
}

template <class Number>
Buffer read_numbers(FortranReader& reader, const HarwellHeader& header, std::int64_t count) {
  Buffer values = Buffer::allocate(count, sizeof(Number));
  Number* next = values.as<Number>().data();
  reader.read<Number>(header.formats.back(), count, "values",
                      [&](const char*, Number number) { *next++ = number; });
  return values;
}

Buffer read_values(const Input& input, FortranReader& reader, const HarwellHeader& header) {
  if (!header.field) {
    return filled_buffer(header.value_count, 1.0);
  }
  check_promise(input, header.sizes, header.value_count, "values");
  if (header.field == DType::Int64) {
    return read_numbers<std::int64_t>(reader, header, header.value_count);
  }
  return read_numbers<double>(reader, header,
                              header.value_count * (is_complex(*header.field) ? 2 : 1));
}

/// Calls `body(first, end, column)` for each column of each element. All three are positions in
/// `lists`, and the rows that the file stores of that column are the variables in [first, end).
template <class Body>
void for_each_element_column(const Entries& lists, Symmetry symmetry, const Body& body) {
  const IndexArray& elements = lists.coordinates[1];
  const std::int64_t skipped = symmetry == Symmetry::SkewSymmetric ? 1 : 0;
  for (std::int64_t begin = 0, end = 0; begin < lists.count; begin = end) {
    while (end < lists.count && elements[end] == elements[begin]) {
      ++end;
    }
    for (std::int64_t column = begin; column < end; ++column) {
      body(symmetry == Symmetry::General ? begin : column + skipped, end, column);
    }
  }
}

/// The sum of small dense matrices, each over a list of variables.
Tensor assemble_elements(const Input& input, const HarwellHeader& header, const Entries& lists) {
  const std::int64_t limit = header.field ? header.value_count : kMaxElementExpansion * lists.count;
  std::int64_t count = 0;
  for_each_element_column(lists, header.symmetry, [&](std::int64_t first, std::int64_t end, auto) {
    count = std::min(count + (end - first), limit + 1);
  });
  if (header.field ? count != limit : count > limit) {
    refuse_at(input, header.sizes,
              header.field
                  ? fmt::format("the header promises {} values, and the elements need {}", limit,
                                count < limit ? std::to_string(count) : "more")
                  : fmt::format("the elements give over {} entries for each listed variable",
                                kMaxElementExpansion));
  }
  const IndexArray& variables = lists.coordinates[0];
  Entries entries{{lists.shape[0], lists.shape[0]}, 0, {}, lists.dtype};
  entries.coordinates = {allocate_indices(count, variables.dtype),
                         allocate_indices(count, variables.dtype)};
  entries.values = header.field ? lists.values : filled_buffer(count, 1.0);
  visit_indices(variables, [&]<class Index>(std::span<Index> variable) {
    for_each_element_column(lists, header.symmetry, [&](auto first, auto end, auto column) {
      for (std::int64_t row = first; row < end; ++row) {
        entries.coordinates[0].buffer.as<Index>()[entries.count] = variable[row];
        entries.coordinates[1].buffer.as<Index>()[entries.count++] = variable[column];
      }
    });
  });
  const Tensor sum = assemble(entries, Duplicates::Sum, header.symmetry);
  return header.field ? sum : Tensor(sum.pattern(), filled_buffer(sum.nnz(), 1.0), sum.fill());
}

void give_notices(const Input& input, const ReadOptions& options, const HarwellHeader& header,
                  const FortranReader& reader) {
  if (!options.notice) {
    return;
  }
  if (reader.implied_a_point()) {
    options.notice(fmt::format(
        "{}: a value has no decimal point, so as in Fortran its last {} digits are decimals",
        input.name, header.formats.back()[0].decimals));
  }
  if (skip_to_data(input, reader.position()) != end_of(input)) {
    options.notice(fmt::format("{}: only the matrix was read, not the {} after it", input.name,
                               header.has_right_hand_sides ? "right-hand sides" : "lines"));
  }
}

Tensor read_harwell_boeing(const Input& input, const ReadOptions& options) {
  const HarwellHeader header = parse_harwell_header(input);
  CompressedLists lists(input, header.sizes, header.lists);
  LongRead long_read(input, options.progress);
  FortranReader reader(input, header.body, long_read);
  reader.read<std::int64_t>(
      header.formats[0], lists.pointer_count(), "column pointers",
      [&](const char* line, std::int64_t pointer) { lists.add_pointer(line, pointer); });
  reader.read<std::int64_t>(
      header.formats[1], header.lists.count, "row indices",
      [&](const char* line, std::int64_t row) { lists.add_index(line, row); });
  Entries entries = lists.entries();
  entries.dtype = header.field.value_or(DType::Float64);
  entries.values = read_values(input, reader, header);
  give_notices(input, options, header, reader);
  if (header.is_elemental) {
    return assemble_elements(input, header, entries);
  }
  notice_both_triangles(input, options, entries, header.symmetry);
  return assemble(entries, duplicates_of(options), header.symmetry);
}

bool has_type_line(std::string_view bytes) {
  return find_type_line(bytes) != nullptr;
}

}  // namespace

const FileFormat kHarwellBoeing{".rb .hb .rua .rra", has_type_line, read_harwell_boeing,
                                write_harwell_boeing};

}  // namespace fibril::io
