#include "io/tables/sheet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "io/tables/cells.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// The sample must reach well past any titles. Its time is spent once for each separator.
constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kFewestSampleRows = 4;
constexpr std::int64_t kSampleBytes = 1 << 16;

using Rows = std::vector<Row>;

struct Sample {
  Rows rows;
  std::vector<const char*> starts;  // of each row, and of what follows them
  std::vector<const char*> ends;
};

Sample take_sample(const Input& input, const char* start, const Dialect& dialect) {
  const char* const end = end_of(input);
  Sample sample{{}, {skip_to_row(start, end, dialect)}};
  while (sample.starts.back() < end && sample.rows.size() < kSampleRows &&
         (sample.rows.size() < kFewestSampleRows ||
          sample.starts.back() - sample.starts.front() < kSampleBytes)) {
    sample.ends.push_back(
        split_row(sample.starts.back(), end, dialect.separator, sample.rows.emplace_back()));
    sample.starts.push_back(skip_to_row(sample.ends.back(), end, dialect));
  }
  return sample;
}

std::size_t count_kind(const Row& row, CellKind kind) {
  return std::ranges::count(row, kind, kind_of);
}

/// Rows that are unlikely to be titles.
Rows later_rows(const Rows& rows) {
  Rows later(rows.begin() + std::ssize(rows) / 3, rows.end());
  if (!later.empty() && count_kind(later.back(), CellKind::Number) > 0) {
    std::erase_if(later, [](const Row& row) { return count_kind(row, CellKind::Number) == 0; });
  }
  return later;
}

std::size_t usual_width(const Rows& rows) {
  std::map<std::size_t, int, std::greater<>> counts{{0, 0}};
  for (const Row& row : rows) {
    ++counts[row.size()];
  }
  return std::ranges::max_element(counts, {}, [](const auto& item) { return item.second; })->first;
}

/// How well a separator splits the later rows.
struct Fit {
  char separator = kBlanks;
  std::size_t width = 0;
  double share = -1;  // of the cells: those that are not text, and lie in rows of that width
  bool has_quoted_cells = false;
  bool parts_quotes = false;  // a cell has one quote of a pair

  /// Quoted text may hold any separator, and lines that look like rows.
  [[nodiscard]] bool keeps_what_is_parted_by(const Fit& other) const {
    return width > 1 && has_quoted_cells && !parts_quotes && other.parts_quotes;
  }
};

Fit measure_fit(const Input& input, char separator) {
  const Rows all = take_sample(input, input.bytes().data(), {separator}).rows;
  const Rows rows = later_rows(all);
  const std::size_t width = usual_width(rows);
  std::size_t fitting = 0;
  for (const Row& row : rows) {
    const bool has_attributes = width > 2 && row.back().starts_with('{');
    const std::size_t texts = has_attributes ? 0 : count_kind(row, CellKind::Text);
    fitting += row.size() == width ? width - texts : 0;
  }
  const std::size_t cells = std::max<std::size_t>(rows.size() * width, 1);
  Fit fit{separator, width, static_cast<double>(fitting) / static_cast<double>(cells)};
  for (const Row& row : all) {
    for (const std::string_view cell : row) {
      fit.has_quoted_cells = fit.has_quoted_cells || was_quoted(cell);
      fit.parts_quotes = fit.parts_quotes || std::ranges::count(cell, '"') % 2 == 1;
    }
  }
  return fit;
}

char choose_separator(const Input& input, const ReadOptions& options) {
  std::vector<Fit> fits;
  for (const char separator : {';', '\t', ',', '|', kBlanks}) {
    fits.push_back(measure_fit(input, separator));
  }
  const auto is_usable = [&](const Fit& fit) {
    return std::ranges::none_of(
        fits, [&](const Fit& other) { return other.keeps_what_is_parted_by(fit); });
  };
  const Fit& blanks = fits.back();
  Fit best;
  for (const Fit& fit : std::span(fits).first(fits.size() - 1)) {
    // Names and decimals hold the later separators, so one of those wins only by making every
    // cell a number.
    const bool is_better = best.width == 0 || (fit.share == 1 && best.share < 1);
    best = fit.width > 1 && is_better && is_usable(fit) ? fit : best;
  }
  // So do blanks, but they never make a faulty file of two columns into one with decimal commas.
  const bool is_told = best.separator == ',' && options.decimal == ",";
  const bool is_better = is_told || (best.share < 1 && blanks.width > 1);
  return blanks.share == 1 && is_better && is_usable(blanks) ? kBlanks : best.separator;
}

void drop_unused_end(std::vector<Column>& columns) {
  while (!columns.empty() && columns.back().is_unused) {
    columns.pop_back();
  }
}

std::vector<Column> count_columns(const Rows& rows, std::size_t width) {
  std::vector<Column> columns(width);
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < std::min(width, row.size()); ++at) {
      const CellKind kind = kind_of(row[at]);
      columns[at].numbers += kind == CellKind::Number ? 1 : 0;
      const double value = kind == CellKind::Number ? rough_value(row[at]) : NAN;
      const bool is_whole = std::isfinite(value) && value == std::floor(value);
      columns[at].wholes += is_whole ? 1 : 0;
      columns[at].naturals += is_whole && value >= 0 ? 1 : 0;
      columns[at].texts += kind == CellKind::Text ? 1 : 0;
      columns[at].is_unused = columns[at].is_unused && row[at].empty();
    }
  }
  return columns;
}

/// How a row near the top compares with the data.
enum class Likeness : std::uint8_t {
  Data,
  Mixed,
  Heading,
  Label,  // one text and empty cells: a padded title, or a row whose values are all missing
};

Likeness likeness(const Row& row, const std::vector<Column>& columns) {
  const std::size_t texts = count_kind(row, CellKind::Text);
  if (texts == 0) {
    return row.size() == 1 && row[0].empty() ? Likeness::Mixed : Likeness::Data;
  }
  bool has_number = false;
  bool has_misfit = false;
  bool has_gap = false;
  for (std::size_t at = 0; at < std::min(row.size(), columns.size()); ++at) {
    const bool is_numeric = columns[at].numbers > 0 && !columns[at].is_text();
    has_number = has_number || (is_numeric && kind_of(row[at]) == CellKind::Number);
    has_misfit = has_misfit || (is_numeric && kind_of(row[at]) == CellKind::Text);
    has_gap = has_gap || (row[at].empty() && !columns[at].is_unused);
  }
  if (has_number) {
    const bool is_title = row.size() < columns.size() && kind_of(row[0]) == CellKind::Text;
    if (has_misfit && is_title) {
      return Likeness::Heading;
    }
    return has_misfit || is_title ? Likeness::Mixed : Likeness::Data;
  }
  if (has_misfit || row.size() < columns.size()) {
    return Likeness::Heading;
  }
  return has_gap && texts == 1 ? Likeness::Label : Likeness::Data;
}

/// pandas puts an empty name for its index before the numbers of the columns.
bool is_counting_header(const Row& row) {
  return row.size() > 1 && row[0].empty() && counts_from_zero(std::span(row).subspan(1));
}

/// Without the index, only the spelling tells that header from data: pandas gives each float a
/// point or an exponent. One 0 is weak evidence, so a single column is checked to its end, and
/// must spell a whole number as pandas does.
bool heads_floats(const Input& input, const Sample& sample, const Dialect& dialect) {
  const std::string name = lowercase(input.inner_name);
  if (sample.rows.size() < 2 || sample.starts[0] != input.bytes().data() ||
      !counts_from_zero(sample.rows[0]) || (!name.ends_with(".csv") && !name.ends_with(".tsv"))) {
    return false;
  }
  const auto is_float = [](std::string_view cell) {
    return cell.empty() || cell.find_first_not_of("+-0123456789") != std::string_view::npos;
  };
  const char* const end = end_of(input);
  const bool is_column = sample.rows[0].size() == 1;
  const char* const stop = is_column ? end : sample.starts.back();
  bool is_certain = !is_column;
  Row row;
  for (const char* at = sample.starts[1]; at < stop; at = skip_to_row(at, end, dialect)) {
    at = split_row(at, end, dialect.separator, row);
    if (!std::ranges::all_of(row, is_float)) {
      return false;
    }
    is_certain = is_certain || (!row.empty() && row[0].ends_with(".0"));
  }
  if (!is_certain) {
    refuse_at(input, sample.starts[0],
              "this 0 above a column of fractions may be pandas' header or a value; set the option "
              "header to true for a header, or to false for a value");
  }
  return true;
}

bool has_letters(const Row& row) {
  return std::ranges::any_of(row, [](std::string_view cell) {
    return cell.find_first_not_of("0123456789+-/.: ") != std::string_view::npos;
  });
}

/// Beside columns of names, one faulty number makes a row all text, as a row of units is.
bool is_faulty_first_row(const Row& above, const Row& row, const std::vector<Column>& columns) {
  const auto is_full = [&](const Row& cells) {
    return count_kind(cells, CellKind::Text) >= columns.size();
  };
  const auto names = static_cast<std::size_t>(std::ranges::count_if(columns, &Column::is_text));
  return names > 0 && names + 1 == columns.size() && is_full(above) && is_full(row) &&
         !names_edges(row);
}

/// The rows above the data. A row with both numbers and stray text is one of them only if a
/// heading follows: otherwise it is faulty data, which must not vanish.
std::size_t count_headings(const Rows& rows, const std::vector<Column>& columns,
                           const ReadOptions& options) {
  std::size_t count = 0;
  bool expects_data = options.header == false;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const Likeness own = likeness(rows[at], columns);
    if (own == Likeness::Data) {
      break;
    }
    if (at > 0 && is_faulty_first_row(rows[at - 1], rows[at], columns)) {
      return count;
    }
    const bool is_title = own == Likeness::Label && !expects_data && has_letters(rows[at]);
    count = own == Likeness::Heading || is_title ? at + 1 : count;
    const bool is_wide = rows[at].size() > 1 && rows[at].size() + 1 >= columns.size();
    expects_data = expects_data || (own == Likeness::Heading && is_wide);
  }
  if (count == rows.size()) {
    return count;
  }
  // Among names, only its words tell a header; but single letters are usual names of nodes.
  const Row& next = rows[count];
  const bool has_words = names_edges(next) && std::ranges::any_of(next, [](std::string_view name) {
                           return name.size() > 1 && role_of(name) == Role::Source;
                         });
  const bool has_corner = next[0].empty() && columns[0].is_text();
  return count + (has_words || has_corner || is_counting_header(next) ? 1 : 0);
}

/// R leaves the name of the row labels out of `header`. They are words, or in quotes, or else
/// 1, 2, 3 and so on. But `from to` may stand over edges with a weight.
bool lacks_label_name(const Row& header, std::span<const Row> data,
                      const std::vector<Column>& columns) {
  if (header.size() + 1 != columns.size() || data.empty()) {
    return false;
  }
  if (was_quoted(data[0].front()) && !was_quoted(data[0].back())) {
    return true;
  }
  std::size_t counted = 0;
  while (counted < data.size() && data[counted][0] == std::to_string(counted + 1)) {
    ++counted;
  }
  const bool counts =
      counted > 1 && counted == data.size() && (header.size() > 2 || !names_edges(header));
  return header.size() > 1 && (columns[0].is_text() || counts);
}

/// The one of the first `count` rows that names the columns, if any does.
std::optional<Row> choose_header(std::span<const Row> rows, std::size_t count,
                                 const std::vector<Column>& columns) {
  std::optional<Row> header;
  for (Row row : rows.first(count)) {
    if (lacks_label_name(row, rows.subspan(count), columns)) {
      row.insert(row.begin(), std::string_view());
    }
    const bool fits = row.size() >= columns.size() || names_edges(row);
    const bool is_title =
        columns.size() > 2 && count_kind(row, CellKind::Missing) + 1 == row.size();
    if (fits && !is_title && !(header && names_edges(*header))) {
      header = std::move(row);
    }
  }
  return header;
}

/// The rows of a sample that come before its data.
struct Headings {
  std::size_t count = 0;
  std::optional<Row> header;
};

Headings find_headings(const Rows& rows, const ReadOptions& options) {
  const Rows later = later_rows(rows);
  std::vector<Column> usual = count_columns(later, usual_width(later));
  drop_unused_end(usual);
  usual.resize(std::max<std::size_t>(usual.size(), 1));
  const std::size_t count = count_headings(rows, usual, options);
  const std::optional<Row> header = choose_header(rows, count, usual);
  if (header && options.header == false) {
    return {count - 1, std::nullopt};
  }
  if (!header && options.header == true && count < rows.size()) {
    return {count + 1, rows[count]};
  }
  return {count, header};
}

/// Below a header, a label may start as a comment does. Above numbers, such a line is a row that
/// was commented out. Replaces `sample` if the file takes those lines as rows.
bool take_marked_rows(const Input& input, const ReadOptions& options, char separator,
                      Sample& sample) {
  const Rows later = later_rows(sample.rows);
  if (const Column first = count_columns(later, 1)[0]; first.numbers > 0 && !first.is_text()) {
    return false;
  }
  Sample whole = take_sample(input, sample.starts[0], {separator, usual_width(later), true});
  if (!find_headings(whole.rows, options).header) {
    return false;
  }
  sample = std::move(whole);
  return true;
}

/// Returns the last of them as it was written, which may name the columns.
const char* collect_comments(const Input& input, Sheet& sheet) {
  const char* last = nullptr;
  for (const char* line = input.bytes().data(); line < sheet.body; line = next_line(line)) {
    if (is_comment_mark(*skip_blanks(line))) {
      last = skip_comment_marks(line);
      sheet.comments.push_back(lowercase({last, next_line(last) - 1}));
    }
  }
  return last;
}

/// SNAP and NumPy put the names of the columns in a comment.
std::optional<Row> header_in_comment(const Input& input, const char* comment, const Sheet& sheet) {
  for (const char separator : {sheet.dialect.separator, kBlanks}) {
    Row row;
    split_row(comment, end_of(input), separator, row);
    if (row.size() == sheet.columns.size() && names_edges(row)) {
      return row;
    }
  }
  return std::nullopt;
}

/// Whether a heading over two columns of names has one of those, and so may be a faulty edge.
bool shares_a_name(const Row& header, const Sheet& sheet) {
  const auto has_names = [](const auto& cells) { return cells.size() > 1; };
  if (!has_names(header) || !has_names(sheet.columns) || !sheet.columns[0].is_text() ||
      !sheet.columns[1].is_text()) {
    return false;
  }
  return std::ranges::any_of(sheet.sample, [&](const Row& row) {
    return has_names(row) && std::find_first_of(row.begin(), row.begin() + 2, header.begin(),
                                                header.begin() + 2) != row.begin() + 2;
  });
}

void name_columns(const Row& header, Sheet& sheet) {
  sheet.header = header;
  for (std::size_t at = 0; at < std::min(header.size(), sheet.columns.size()); ++at) {
    // pandas gives this name to an index that it has read back as a column.
    const bool is_index = header[at] == "Unnamed: 0" || header[at].starts_with("Unnamed: 0.");
    sheet.columns[at].name = is_index ? "" : header[at];
    sheet.columns[at].is_unused = sheet.columns[at].is_unused && header[at].empty();
  }
}

void notice_headings(const Input& input, const ReadOptions& options, const Sample& sample,
                     const Headings& headings, const Sheet& sheet) {
  if (const std::size_t titles = headings.count - (headings.header ? 1 : 0); titles > 0) {
    notice_at(input, options, sample.starts[0],
              fmt::format("skipped {} row{} of text above the data{}", titles,
                          titles == 1 ? "" : "s", headings.header ? ", besides the header" : ""));
  }
  if (!headings.header || options.header || sheet.sample.empty()) {
    return;
  }
  const Row& header = *headings.header;
  const char* const line = sample.starts[headings.count - 1];
  if (shares_a_name(header, sheet)) {
    notice_at(input, options, line,
              "read this row as the header, though it names a node; the option header decides");
  } else if (counts_from_zero(header)) {
    notice_at(input, options, line,
              "read the row that counts from 0 as pandas' header, since all below it are floats; "
              "the option header decides");
  } else if (header[0].data() == nullptr && !sheet.columns[0].is_text() &&
             !was_quoted(sheet.sample[0][0])) {
    notice_at(input, options, line,
              "this row has one cell fewer, so it was read as R's header, and the first column as "
              "the numbers of the rows; if it is a title, start it with #");
  }
}

/// By its last word, as in `created_at`, `orderDate` and `trip id`.
bool ends_as_remark(std::string_view name) {
  constexpr std::string_view kLastWords =
      " at on created updated modified date datetime timestamp ts epoch unixtime utc year id key "
      "type ";
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  std::size_t start = name.find_last_of(" _-.") + 1;
  for (std::size_t at = start + 1; at < name.size(); ++at) {
    start = is_small(name[at - 1]) && is_capital(name[at]) ? at : start;
  }
  return kLastWords.find(' ' + lowercase(name.substr(start)) + ' ') != std::string_view::npos;
}

}  // namespace

Sheet survey(const Input& input, const ReadOptions& options) {
  // Excel takes the separator from a first line such as `sep=;`.
  const std::string_view bytes = input.bytes();
  const bool is_told = bytes.size() > 4 && lowercase(bytes.substr(0, 4)) == "sep=" &&
                       std::string_view(",;\t|").find(bytes[4]) != std::string_view::npos;
  const char separator = is_told ? bytes[4] : choose_separator(input, options);
  const char* const start = is_told ? next_line(bytes.data()) : bytes.data();
  Sheet sheet{.dialect = {separator}};
  Sample sample = take_sample(input, start, sheet.dialect);
  sheet.dialect.takes_marked_rows = take_marked_rows(input, options, separator, sample);
  Headings headings = find_headings(sample.rows, options);
  if (headings.count == 0 && !options.header && heads_floats(input, sample, sheet.dialect)) {
    headings = {1, sample.rows[0]};
  }

  sheet.top = headings.count > 0 ? sample.ends[headings.count - 1] : start;
  sheet.body = sample.starts[headings.count];
  sheet.sample.assign(sample.rows.begin() + static_cast<std::ptrdiff_t>(headings.count),
                      sample.rows.end());
  sheet.columns = count_columns(sheet.sample, usual_width(later_rows(sample.rows)));
  notice_headings(input, options, sample, headings, sheet);
  const char* comment = collect_comments(input, sheet);
  if (!headings.header && comment != nullptr) {
    headings.header = header_in_comment(input, comment, sheet);
    sheet.top = headings.header ? sheet.body : sheet.top;
  }
  if (headings.header) {
    name_columns(*headings.header, sheet);
  }
  drop_unused_end(sheet.columns);
  sheet.dialect.width = sheet.columns.size();
  sheet.dialect.takes_empty_rows = options.keep_empty_rows;
  if (sheet.dialect.width == 1 && !sheet.has_header()) {
    sheet.top = sheet.body;  // blank lines above it are no rows
  }
  return sheet;
}

void notice_marked_row(const Input& input, const ReadOptions& options, const Skipped& skipped) {
  if (skipped.marked != nullptr) {
    notice_at(input, options, skipped.marked,
              "lines such as this are comments; if it is a row, put its first cell in quotes");
  }
}

bool counts_from_zero(std::span<const std::string_view> row) {
  std::size_t counted = 0;
  while (counted < row.size() && row[counted] == std::to_string(counted)) {
    ++counted;
  }
  return counted == row.size();
}

Role role_of(std::string_view name) {
  static constexpr std::array<std::pair<Role, std::string_view>, 4> kWords{{
      {Role::Source, " source src from sender origin row u i 1 "},
      {Role::Target, " target dst dest destination tgt to receiver recipient col column v j 2 "},
      {Role::Weight, " weight weights wt w value values val data "},
      {Role::Remark, " time timestamp ts unixts date year key type label index "},
  }};
  std::string word = lowercase(name);
  std::erase_if(word, [](char letter) { return is_blank(letter) || letter == '_'; });
  if (kind_of(word) != CellKind::Text) {
    return Role::Unknown;
  }
  // FromNodeId, SrcNId and numeric_id_1 say no more than from, src and 1.
  for (const std::string_view filler : {"numeric", "node", "vertex", "edge", "nid", "id"}) {
    if (const std::size_t at = word.find(filler); at != std::string::npos) {
      word.erase(at, filler.size());
    }
  }
  for (const auto& [role, words] : kWords) {
    if (words.find(' ' + word + ' ') != std::string_view::npos) {
      return role;
    }
  }
  return word.empty() || ends_as_remark(name) ? Role::Remark : Role::Unknown;
}

bool names_edges(const Row& names) {
  return std::ranges::count(names, Role::Source, role_of) > 0 &&
         std::ranges::count(names, Role::Target, role_of) > 0;
}

std::string describe_column(const Sheet& sheet, std::size_t column) {
  const std::string_view name = sheet.columns[column].name;
  return "column " + (name.empty() ? std::to_string(column + 1) : quote(name));
}

}  // namespace fibril::io
