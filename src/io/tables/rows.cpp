#include "io/tables/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/thread_pool.hpp"
#include "io/tables/cells.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// The text of one task: scheduling, for the balance of the load.
constexpr std::int64_t kStretchBytes = 1 << 18;
/// The tasks between two reports of progress: the memory of their text, for that balance.
constexpr std::size_t kWaveStretches = 64;

/// A spreadsheet's errors start as a comment does, and a row that starts with one must not vanish.
bool starts_comment(const char* at) {
  static constexpr std::array<std::string_view, 9> kErrors{
      "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"};
  return is_comment_mark(*at) && std::ranges::none_of(kErrors, [at](std::string_view error) {
           return std::string_view(at, next_line(at)).starts_with(error);
         });
}

/// Between cells, a mark that no blank follows is the start of a name, such as `#12`.
bool starts_remark(const char* at) {
  return is_comment_mark(*at) && (is_blank(at[1]) || is_line_end(at[1]));
}

const char* skip_padding(const char* at, char separator) {
  while (*at == ' ' || (*at == '\t' && separator != '\t')) {
    ++at;
  }
  return at;
}

/// The quote that closes the cell at `at`, or null if it is not a quoted one after all.
const char* closing_quote(const char* at, const char* end, char separator) {
  const char* quote = std::find(at + 1, end, '"');
  while (quote != end && quote[1] == '"') {
    quote = std::find(quote + 2, end, '"');
  }
  if (quote == end) {
    return nullptr;
  }
  const char* next = skip_padding(quote + 1, separator);
  const bool is_apart = next > quote + 1 && (separator == kBlanks || starts_remark(next));
  return is_apart || *next == separator || is_line_end(*next) ? quote : nullptr;
}

/// Whether the blank at `at` ends the cell that starts at `cell`. In `Flat # 2` it does not.
bool ends_before_remark(const char* cell, const char* at) {
  return at[1] == '#' && starts_remark(at + 1) && kind_of({cell, at}) != CellKind::Text;
}

const char* end_of_bare_cell(const char* at, char separator) {
  const char* const cell = at;
  if (*at == '{') {
    // NetworkX ends a line with a dictionary of the edge's attributes.
    const std::size_t brace = std::string_view(at, next_line(at)).rfind('}');
    at += brace == std::string_view::npos ? 0 : brace;
  }
  for (;; ++at) {
    if (*at == separator) {
      return at;
    }
    const bool is_space = static_cast<unsigned char>(*at) <= ' ';
    if (is_space && (is_line_end(*at) ||
                     (is_blank(*at) && (separator == kBlanks || ends_before_remark(cell, at))))) {
      return at;
    }
  }
}

/// Returns the place of what follows the cell and its padding.
const char* take_cell(const char* at, const char* end, char separator, Row& row) {
  if (const char* quote = *at == '"' ? closing_quote(at, end, separator) : nullptr) {
    row.emplace_back(at + 1, quote);
    return skip_padding(quote + 1, separator);
  }
  const char* const stop = end_of_bare_cell(at, separator);
  const char* last = stop;
  while (last > at && is_blank(last[-1])) {
    --last;
  }
  row.emplace_back(at, last);
  return skip_padding(stop, separator);
}

enum class LineKind : std::uint8_t { Cells, Marked, Empty, Other };

/// Whether a line that starts as a comment does could be a row. `# a remark, and more` could not,
/// and `% change,1.5` could.
bool is_marked_row(const char* at, const char* end, const Dialect& dialect) {
  Row row;
  split_row(at, end, dialect.separator, row);
  const auto is_number = [](std::string_view cell) { return kind_of(cell) == CellKind::Number; };
  while (row.size() > dialect.width && row.back().empty()) {
    row.pop_back();
  }
  return row.size() == dialect.width && row[0].find_first_not_of("#%") != std::string_view::npos &&
         (!ends_word(at[1]) || std::ranges::any_of(row, is_number));
}

/// Just past the separators, blanks and empty quotes at `at`.
const char* skip_empty_cells(const char* at, char separator) {
  for (;; ++at) {
    // In a file of one column, `""` is how pandas writes a missing value.
    if (*at == '"' && separator != kBlanks && *skip_blanks(at + 1) == '"') {
      at = skip_blanks(at + 1);
    } else if (*at != separator && !is_blank(*at)) {
      return at;
    }
  }
}

LineKind kind_of_line(const char* line, const char* end, const Dialect& dialect) {
  if (*line >= '0' && *line != dialect.separator) {
    return LineKind::Cells;
  }
  if (const char* first = skip_blanks(line); starts_comment(first)) {
    return dialect.width > 1 && is_marked_row(first, end, dialect) ? LineKind::Marked
                                                                   : LineKind::Other;
  }
  const char* const stop = skip_empty_cells(line, dialect.separator);
  if (!is_line_end(*stop)) {
    return LineKind::Cells;
  }
  if (dialect.width == 1) {
    if (std::find(line, stop, '"') != stop) {
      return LineKind::Cells;
    }
    const bool ends_last_line = *line == '\n' && line[-1] == '\r';
    return ends_last_line ? LineKind::Other : LineKind::Empty;
  }
  const bool has_cells =
      dialect.separator != kBlanks && std::count(line, stop, dialect.separator) > 0;
  return has_cells ? LineKind::Empty : LineKind::Other;
}

void keep_first(const char*& known, const char* place) {
  known = known == nullptr ? place : known;
}

/// A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes
/// first. Apostrophes before the sign are passed over, so that adding one can be undone.
bool is_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of("' \t\r\n"), text.size()));
  const bool is_negative_id = text.starts_with('-') && text.size() > 1 &&
                              text.find_first_not_of("0123456789", 1) == std::string_view::npos;
  return text.find_first_of("=+-@") == 0 && !is_negative_id;
}

}  // namespace

const char* skip_to_row(const char* at, const char* end, const Dialect& dialect, Skipped* skipped) {
  for (; at < end; at = next_line(at)) {
    const LineKind kind = kind_of_line(at, end, dialect);
    if (kind == LineKind::Cells || (kind == LineKind::Marked && dialect.takes_marked_rows) ||
        (kind == LineKind::Empty && dialect.takes_empty_rows)) {
      return at;
    }
    if (skipped != nullptr && kind != LineKind::Other) {
      keep_first(kind == LineKind::Marked ? skipped->marked : skipped->empty, at);
    }
  }
  return end;
}

const char* split_row(const char* at, const char* end, char separator, Row& row) {
  row.clear();
  for (at = skip_padding(at, separator);;) {
    at = take_cell(at, end, separator, row);
    if (is_line_end(*at) || starts_remark(at)) {
      return next_line(at);
    }
    at = separator == kBlanks ? at : skip_padding(at + 1, separator);
  }
}

std::string unescape(std::string_view cell) {
  cell.remove_prefix(cell.starts_with('\'') && is_formula(cell) ? 1 : 0);
  std::string text;
  for (std::size_t at = 0; at < cell.size(); at += cell.substr(at).starts_with("\"\"") ? 2 : 1) {
    text += cell[at];
  }
  return text;
}

std::string escape(std::string_view text) {
  std::string cell = is_formula(text) ? "'" : "";
  // Any of these may be a reader's separator, or start its comments.
  if (!text.empty() && text.find_first_of("\",;|\t\r\n#%") == std::string_view::npos &&
      !is_blank(text.front()) && !is_blank(text.back())) {
    return cell.append(text);
  }
  for (const char letter : text) {
    cell.append(letter == '"' ? 2 : 1, letter);
  }
  return '"' + cell + '"';
}

RowReader::RowReader(const Input& input, const char* body, const Dialect& dialect,
                     const std::function<void(double)>& progress)
    : input_(input), dialect_(dialect), progress_(progress) {
  for (const char* at = body; at < end_of(input);) {
    std::vector<Stretch>& wave = waves_.emplace_back();
    while (at < end_of(input) && wave.size() < kWaveStretches) {
      wave.push_back(stretch_at(at));
      at = wave.back().end;
    }
    parallel_for(std::ssize(wave), num_threads(),
                 [&](std::int64_t task, int) { count_rows(wave[task]); });
    for (Stretch& stretch : wave) {
      stretch.first = std::exchange(count_, count_ + stretch.count);
      keep_first(skipped_.marked, stretch.skipped.marked);
      keep_first(skipped_.empty, stretch.skipped.empty);
    }
    input.release(wave.front().begin, at);
    if (progress && at < end_of(input)) {
      progress(0);
    }
  }
  if (static_cast<std::size_t>(count_) > (input.bytes().size() + 1) / dialect.width) {
    // Some row is short. Finding it now spares the caller an allocation for cells that are absent.
    visit_in_parallel([](std::int64_t, const Row&) {});
  }
}

RowReader::Stretch RowReader::stretch_at(const char* begin) const {
  const char* const end = end_of(input_);
  const char* const stop =
      end - begin > kStretchBytes ? std::min(next_line(begin + kStretchBytes), end) : end;
  if (std::string_view(begin, stop).find('"') == std::string_view::npos) {
    return {begin, stop};
  }
  // Only a walk from a known start tells the line ends within quotes from those between rows.
  Stretch stretch{begin, begin, true};
  stretch.end = skip_to_row(begin, end, dialect_, &stretch.skipped);
  for (Row row; stretch.end < stop; ++stretch.count) {
    const char* const next = split_row(stretch.end, end, dialect_.separator, row);
    stretch.end = skip_to_row(next, end, dialect_, &stretch.skipped);
  }
  return stretch;
}

void RowReader::count_rows(Stretch& stretch) const {
  if (stretch.has_quotes) {
    return;
  }
  std::int64_t count = 0;
  for (const char* at = skip_to_row(stretch.begin, stretch.end, dialect_, &stretch.skipped);
       at < stretch.end; at = skip_to_row(next_line(at), stretch.end, dialect_, &stretch.skipped)) {
    ++count;
  }
  stretch.count = count;
}

void RowReader::check_width(const char* line, const Row& row) const {
  const auto is_empty = [](std::string_view cell) { return cell.empty(); };
  const std::size_t width = dialect_.width;
  if (row.size() < width || !std::ranges::all_of(std::span(row).subspan(width), is_empty)) {
    const bool may_be_decimal = dialect_.separator == ',' && width == 2 && row.size() == 1;
    refuse_at(
        input_, line,
        fmt::format(
            "a row of this file has {} cell{}, and this one, which starts with {}, "
            "has {}{}",
            width, width == 1 ? "" : "s", quote(row[0]), row.size(),
            may_be_decimal ? "; if the commas are decimal marks, set the option decimal" : ""));
  }
}

void RowReader::visit_all(int workers, Visit visit) const {
  const char* const end = end_of(input_);
  for (const std::vector<Stretch>& wave : waves_) {
    parallel_for(std::ssize(wave), workers, [&](std::int64_t task, int) {
      const Stretch& stretch = wave[task];
      const char* at = stretch.begin;
      Row row;
      for (std::int64_t done = 0; done < stretch.count; ++done) {
        const char* const line = skip_to_row(std::min(at, end), end, dialect_);
        at = split_row(line, end, dialect_.separator, row);
        if (row.size() != dialect_.width) {
          check_width(line, row);
        }
        visit(stretch.first + done, row);
      }
    });
    input_.release(wave.front().begin, wave.back().end);
    if (progress_ && waves_.size() > 1) {
      progress_(static_cast<double>(wave.back().end - input_.bytes().data()) /
                static_cast<double>(input_.bytes().size()));
    }
  }
}

void RowReader::visit_in_parallel(Visit visit) const {
  visit_all(num_threads(), visit);
}

void RowReader::visit_in_order(Visit visit) const {
  visit_all(1, visit);
}

}  // namespace fibril::io
