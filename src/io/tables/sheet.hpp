// How a file of separated cells is laid out, judged from its first rows.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fibril/io.hpp"
#include "io/tables/rows.hpp"

namespace fibril::io {

struct Column {
  std::string_view name;  ///< empty without a header
  std::size_t numbers = 0;
  std::size_t wholes = 0;
  std::size_t naturals = 0;  ///< whole numbers from 0 on
  std::size_t texts = 0;
  bool is_unused = true;  ///< it has no name, and nothing in any row of the sample

  [[nodiscard]] bool is_text() const { return texts > numbers; }
};

struct Sheet {
  Dialect dialect;
  /// The comments above the data, in lower case and without their marks.
  std::vector<std::string> comments;
  Row header;                  ///< empty if there is none
  const char* top = nullptr;   ///< below the headings, where comments and empty rows may come first
  const char* body = nullptr;  ///< the first row of data
  std::vector<Row> sample;     ///< the first rows from there on
  std::vector<Column> columns;

  [[nodiscard]] bool has_header() const { return !header.empty(); }
};

/// Gives a notice of any rows that it skips besides a header.
Sheet survey(const Input& input, const ReadOptions& options);

/// Gives a notice of a row that was skipped as a comment, such as `#tag,1`.
void notice_marked_row(const Input& input, const ReadOptions& options, const Skipped& skipped);

/// Whether `row` is 0, 1, 2 and so on, as pandas names the columns of an array.
bool counts_from_zero(std::span<const std::string_view> row);

/// What the name of a column says that it holds.
enum class Role : std::uint8_t { Unknown, Source, Target, Weight, Remark };

Role role_of(std::string_view name);

/// Whether one of `names` is that of a source, and another that of a target.
bool names_edges(const Row& names);

/// `column 3`, or `column 'weight'`.
std::string describe_column(const Sheet& sheet, std::size_t column);

}  // namespace fibril::io
