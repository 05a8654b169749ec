#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace fibril::report {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    characters.push_back(length == 0 ? kReplacement : text.substr(0, length));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return characters;
}

bool is_control(std::string_view character) {
  return static_cast<unsigned char>(character[0]) < ' ';
}

}  // namespace

std::string escape_html(std::string_view text) {
  return join(characters_of(text), "", [](std::string_view character) -> std::string_view {
    switch (character[0]) {
      case '&': return "&amp;";
      case '<': return "&lt;";
      case '>': return "&gt;";
      case '"': return "&quot;";
      case '\'': return "&#39;";
      case '\n': return character;
      default: return is_control(character) ? " " : character;
    }
  });
}

std::string shorten(std::string_view text, std::size_t most) {
  std::vector<std::string_view> characters = characters_of(text);
  if (characters.size() > most) {
    characters.resize(most);
    characters.back() = "\u2026";
  }
  return join(characters, "");
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) {
    digits.insert(end - 3, ",");
  }
  return digits;
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string tabulate(std::span<const Row> rows, std::size_t flush_left) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      widths[column] = std::max(widths[column], characters_of(row.cells[column]).size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& cell = row.cells[column];
      const std::string padding(widths[column] - characters_of(cell).size(), ' ');
      text += column == 0 ? "" : "  ";
      text += column < flush_left ? cell + padding : padding + cell;
    }
    text += row.remark.empty() ? "\n" : "  " + row.remark + "\n";
  }
  return text;
}

}  // namespace fibril::report
