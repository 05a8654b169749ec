#include "fibril/format.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "levels/level.hpp"
#include "tensor/blocks.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kMatrixPresets{{
    {"csr", "ds"},
    {"csc", "ds:1,0"},
    {"dcsr", "ss"},
    {"dcsc", "ss:1,0"},
}};

/// Whether its name stands for a matrix with a dense level above it.
bool names_a_matrix(const levels::Type& type) {
  return !type.name.empty() && type.pack != nullptr;
}

[[noreturn]] void refuse_unknown(std::string_view text) {
  const std::string named = join(levels::all_types(), "", [](const levels::Type* type) {
    return names_a_matrix(*type) ? fmt::format("{}, ", type->name) : "";
  });
  fail(
      ErrorKind::Value,
      "unknown format '{}'; use dense, csr, csc, dcsr, dcsc, coo, csf, bsr(m,n), {}or a letter per "
      "level (d dense, s compressed) with an optional mode order, as in ds:1,0",
      text, named);
}

void require_rank(std::string_view text, std::size_t format_rank, int rank) {
  if (static_cast<int>(format_rank) != rank) {
    fail(ErrorKind::Value, "format '{}' is for tensors of rank {}, and this one has rank {}", text,
         format_rank, rank);
  }
}

std::vector<std::int64_t> parse_numbers(std::string_view list, std::string_view text) {
  std::vector<std::int64_t> numbers;
  const char* end = list.data() + list.size();
  for (const char* at = list.data();; ++at) {
    const auto [next, error] = std::from_chars(at, end, numbers.emplace_back());
    if (error != std::errc{} || (next != end && *next != ',')) {
      refuse_unknown(text);
    }
    if (next == end) {
      return numbers;
    }
    at = next;
  }
}

void apply_mode_order(Format& format, std::string_view list, std::string_view text) {
  const std::vector<std::int64_t> modes = parse_numbers(list, text);
  for (int mode = 0; mode < format.depth(); ++mode) {
    if (modes.size() != format.levels.size() || std::ranges::count(modes, mode) != 1) {
      fail(ErrorKind::Value, "the mode order of format '{}' must name each of 0 to {} once", text,
           format.depth() - 1);
    }
    format.levels[mode].mode = static_cast<int>(modes[mode]);
  }
}

Format parse_blocked(std::string_view sizes, std::string_view text, int rank) {
  const std::vector<std::int64_t> block = parse_numbers(sizes, text);
  constexpr std::int64_t kMaxBlockSide = 1 << 20;
  if (block.size() != 2 || std::min(block[0], block[1]) < 1 ||
      std::max(block[0], block[1]) > kMaxBlockSide) {
    fail(ErrorKind::Value, "format '{}' needs two block sizes from 1 to {}, as in bsr(4,4)", text,
         kMaxBlockSide);
  }
  require_rank(text, 2, rank);
  return blocked_format({block[0], block[1]});
}

Format parse_levels(std::string_view letters, std::string_view text, int rank) {
  if (letters == "dense") {
    return Format::row_major(rank);
  }
  if (letters == "csf") {
    return Format::uniform(LevelKind::Compressed, rank);
  }
  if (letters == "coo") {
    return Format::uniform(LevelKind::Coordinate, rank);
  }
  for (const levels::Type* type : levels::all_types()) {
    if (names_a_matrix(*type) && letters == type->name) {
      require_rank(text, 2, rank);
      return {{{LevelKind::Dense, 0}, {type->kind, 1}}};
    }
  }
  if (letters.find_first_not_of("ds") != std::string_view::npos) {
    refuse_unknown(text);
  }
  require_rank(text, letters.size(), rank);
  Format format = Format::row_major(rank);
  for (int level = 0; level < rank; ++level) {
    format.levels[level].kind = letters[level] == 'd' ? LevelKind::Dense : LevelKind::Compressed;
  }
  return format;
}

}  // namespace

Format Format::parse(std::string_view text, int rank) {
  std::string plain;
  for (const unsigned char letter : text) {
    if (letter != ' ') {
      plain += static_cast<char>(std::tolower(letter));
    }
  }
  std::string_view spelling = plain;
  for (const auto& [preset, levels] : kMatrixPresets) {
    spelling = spelling == preset ? levels : spelling;
  }
  if (spelling.starts_with("bsr(") && spelling.ends_with(')')) {
    return parse_blocked(spelling.substr(4, spelling.size() - 5), text, rank);
  }
  const std::size_t colon = spelling.find(':');
  Format format = parse_levels(spelling.substr(0, colon), text, rank);
  if (colon != std::string_view::npos) {
    apply_mode_order(format, spelling.substr(colon + 1), text);
  }
  return format;
}

Format Format::uniform(LevelKind kind, int rank) {
  Format format;
  format.levels.reserve(rank);
  for (int mode = 0; mode < rank; ++mode) {
    format.levels.push_back({kind, mode});
  }
  return format;
}

bool Format::is_dense() const {
  return std::ranges::all_of(levels,
                             [](const auto& level) { return level.kind == LevelKind::Dense; });
}

bool Format::is_blocked() const {
  // Only then does a mode have two levels, and the last level repeat an earlier mode.
  return !levels.empty() && std::ranges::count(levels, levels.back().mode, &LevelFormat::mode) > 1;
}

bool Format::has(LevelKind kind) const {
  return std::ranges::count(levels, kind, &LevelFormat::kind) > 0;
}

std::string Format::to_string() const {
  if (is_blocked()) {
    return fmt::format("bsr({},{})", levels[0].scale, levels[1].scale);
  }
  std::string text = join(levels, "", [](const LevelFormat& level) {
    return level.kind == LevelKind::Dense ? "d" : "s";
  });
  if (!is_plain(*this)) {
    text = levels::type_of(levels.back().kind).name;
  }
  if (!std::ranges::is_sorted(levels, {}, &LevelFormat::mode)) {
    text += ':' + join(levels, ",", [](const auto& level) { return std::to_string(level.mode); });
  }
  return text;
}

bool is_plain(const Format& format) {
  return std::ranges::all_of(format.levels, [](const LevelFormat& level) {
    return level.kind == LevelKind::Dense || level.kind == LevelKind::Compressed;
  });
}

bool is_dense_over_compressed(const Format& format) {
  return format.depth() == 2 && format.levels[0].kind == LevelKind::Dense &&
         format.levels[1].kind == LevelKind::Compressed;
}

}  // namespace fibril
