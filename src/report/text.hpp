#pragma once

// Names and numbers as a report shows them. A name from a graph's file may hold any bytes.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fibril::report {

/// Safe between tags and in a quoted attribute.
std::string escape_html(std::string_view text);

/// The first `most` characters, of which the last is an ellipsis if any were cut.
std::string shorten(std::string_view text, std::size_t most);

/// `12,345`.
std::string with_commas(std::int64_t count);

/// `1 cycle`, or `12,345 cycles`.
std::string count_of(std::int64_t count, std::string_view noun);

struct Row {
  std::vector<std::string> cells;
  std::string remark;  ///< follows the row's last cell, and sets no column's width
};

/// Lines for a terminal. The first `flush_left` columns are aligned left, and the others right.
std::string tabulate(std::span<const Row> rows, std::size_t flush_left);

}  // namespace fibril::report
