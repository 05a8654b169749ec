// Rows of cells with a separator between them, as in CSV.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "io/streams/input.hpp"

namespace fibril::io {

/// As a separator: any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

/// Cells point into the input, and are without their quotes and the blanks around them.
using Row = std::vector<std::string_view>;

/// What tells the rows of a file from its other lines.
struct Dialect {
  char separator = kBlanks;
  std::size_t width = 0;  ///< the cells of a row, or 0 while that is unknown
  /// A line of that width is a row even if it starts as a comment does, as `#1001,1.5`.
  bool takes_marked_rows = false;
  /// So is one whose cells are all empty. With a width of 1, that is a blank line.
  bool takes_empty_rows = false;
};

/// The first line of each kind that was skipped, though another dialect takes it for a row.
struct Skipped {
  const char* marked = nullptr;
  const char* empty = nullptr;
};

/// The first row in [at, end), or else `end`.
const char* skip_to_row(const char* at, const char* end, const Dialect& dialect,
                        Skipped* skipped = nullptr);

/// Splits the row at `at`, and returns the start of the next line. Quotes may hold line ends.
const char* split_row(const char* at, const char* end, char separator, Row& row);

/// Whether a cell of a `Row` stood in quotes.
inline bool was_quoted(std::string_view cell) {
  return *(cell.data() + cell.size()) == '"';
}

/// `text` as a cell of a CSV file, which a spreadsheet shows as text and does not run.
std::string escape(std::string_view text);

/// The text of a cell: the inverse of `escape`, without the quotes around it.
std::string unescape(std::string_view cell);

/// Goes through the rows from `body` on, and lets go of the text behind it.
class RowReader {
 public:
  using Visit = FunctionRef<void(std::int64_t position, const Row& row)>;

  /// Counts the rows. Each must have the dialect's width, beyond which any others are empty.
  RowReader(const Input& input, const char* body, const Dialect& dialect,
            const std::function<void(double)>& progress);

  /// Times the width, this is never more than the size of the text.
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] const Skipped& skipped() const { return skipped_; }

  void visit_in_parallel(Visit visit) const;
  void visit_in_order(Visit visit) const;

 private:
  /// Whole rows, whose positions start at `first`.
  struct Stretch {
    const char* begin = nullptr;
    const char* end = nullptr;
    bool has_quotes = false;
    std::int64_t first = 0;
    std::int64_t count = 0;
    Skipped skipped;
  };

  [[nodiscard]] Stretch stretch_at(const char* begin) const;
  void count_rows(Stretch& stretch) const;
  void check_width(const char* line, const Row& row) const;
  void visit_all(int workers, Visit visit) const;

  const Input& input_;
  Dialect dialect_;
  std::function<void(double)> progress_;
  std::vector<std::vector<Stretch>> waves_;
  std::int64_t count_ = 0;
  Skipped skipped_;
};

}  // namespace fibril::io
