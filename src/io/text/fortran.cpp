#include "io/text/fortran.hpp"

#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "io/text/numbers.hpp"

namespace fibril::io {
namespace {

/// Bounds on a format, far above those of the 80-column cards that they describe.
constexpr int kMaxColumns = 1 << 16;
constexpr int kMaxDepth = 8;
/// A card's last 8 columns may hold its serial number.
constexpr std::size_t kDataColumns = 72;

class FormatParser {
 public:
  explicit FormatParser(std::string_view text) : text_(lowercase(text)) {
    std::erase_if(text_, is_blank);
  }

  std::optional<FortranFormat> parse() {
    const bool valid = accept('(') && parse_group(1) && at_ == text_.size() && !fields_.empty();
    return valid ? std::optional(fields_) : std::nullopt;
  }

 private:
  bool accept(char letter) {
    const bool found = text_[at_] == letter;
    at_ += found ? 1 : 0;
    return found;
  }

  std::optional<int> accept_number() {
    int number = 0;
    const auto [next, error] = std::from_chars(&text_[at_], text_.data() + text_.size(), number);
    if (error != std::errc{} || number > kMaxColumns || number < -kMaxColumns) {
      return std::nullopt;
    }
    at_ = next - text_.data();
    return number;
  }

  bool parse_group(int depth) {
    while (!accept(')')) {
      if (depth > kMaxDepth || !(accept(',') || parse_item(depth))) {
        return false;
      }
    }
    return true;
  }

  bool parse_item(int depth) {
    const int count = accept_number().value_or(1);
    if (accept('p')) {
      scale_ = count;
      return true;
    }
    const std::size_t first = fields_.size();
    const std::size_t start = column_;
    if (accept('x')) {
      ++column_;
    } else if (!(accept('(') ? parse_group(depth + 1) : parse_field())) {
      return false;
    }
    const std::size_t width = column_ - start;
    if (count < 1 || width == 0 || start + count * width > kMaxColumns) {
      return false;
    }
    const std::size_t added = fields_.size() - first;
    for (std::size_t copy = 0; copy < (count - 1) * added; ++copy) {
      FortranField field = fields_[first + copy];
      field.start += width;
      fields_.push_back(field);
    }
    column_ = start + count * width;
    return true;
  }

  bool parse_field() {
    const bool is_integer = accept('i');
    if (!is_integer && accept('e')) {
      std::ignore = accept('s') || accept('n');
    } else if (!is_integer && !accept('d') && !accept('f') && !accept('g')) {
      return false;
    }
    const int width = accept_number().value_or(0);
    const int decimals = accept('.') ? accept_number().value_or(-1) : 0;
    if (width < 1 || decimals < 0 || (accept('e') && !accept_number())) {
      return false;
    }
    fields_.push_back({column_, static_cast<std::size_t>(width), is_integer ? 0 : decimals,
                       is_integer ? 0 : scale_});
    column_ += width;
    return true;
  }

  std::string text_;
  std::size_t at_ = 0;
  FortranFormat fields_;
  std::size_t column_ = 0;
  int scale_ = 0;
};

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

template <class Integer>
bool parse_whole(std::string_view text, Integer& value) {
  text = without_plus(text);
  const auto [next, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && next == text.data() + text.size();
}

bool parse_whole(std::string_view text, double& value) {
  const auto [next, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return error != std::errc::invalid_argument && next == text.data() + text.size();
}

/// `E+05`, `D5`, `E 05` or `+105`: the letter gives way to a third digit.
bool parse_exponent(std::string_view text, int& exponent) {
  if (std::string_view("eEdDqQ").find(text[0]) != std::string_view::npos) {
    return parse_whole(text.substr(text.substr(1).starts_with(' ') ? 2 : 1), exponent);
  }
  return (text[0] == '+' || text[0] == '-') && parse_whole(text, exponent);
}

/// The words of a line, cut also at a sign after an exponent's digits. SciPy's numbers touch there,
/// as in `1.0E+38-7.0E-105`, since it writes them narrower than its format says.
std::vector<std::string_view> free_fields(const char* line) {
  std::vector<std::string_view> fields;
  for (std::string_view word : words_at(line)) {
    while (!word.empty()) {
      const std::size_t letter = std::min(word.find_first_of("eEdD"), word.size());
      fields.push_back(word.substr(0, word.find_first_of("+-", letter + 2)));
      word.remove_prefix(fields.back().size());
    }
  }
  return fields;
}

}  // namespace

std::optional<FortranFormat> parse_fortran_format(std::string_view text) {
  return FormatParser(text).parse();
}

bool FortranReader::parse_field(std::string_view text, const FortranField& /*field*/,
                                std::int64_t& value) {
  return parse_whole(text, value);
}

bool FortranReader::parse_field(std::string_view text, const FortranField& field, double& value) {
  text = without_plus(text);
  const bool has_point = text.find('.') != std::string_view::npos;
  if (parse_whole(text, value) && (has_point ? field.scale == 0 : text.back() > '9')) {
    return true;  // the usual spelling, or an infinity or a NaN
  }
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789.", 1));
  int exponent = -field.scale;
  if (digits.size() < text.size() && !parse_exponent(text.substr(digits.size()), exponent)) {
    return false;
  }
  // Shifting the exponent in the text keeps the rounding exact.
  const int implied = has_point ? 0 : field.decimals;
  const bool valid =
      parse_whole(fmt::format("{}e{}", digits, std::int64_t{exponent} - implied), value);
  implied_a_point_ = implied_a_point_ || (valid && implied != 0 && value != 0);
  return valid;
}

/// A number that reaches beyond the last field shows that the line is not in these columns.
template <class Number>
bool FortranReader::parse_columns(std::string_view line, std::span<const FortranField> fields,
                                  std::span<Number> numbers) {
  const std::size_t end = fields.back().start + fields.back().width;
  const bool has_serial = end == kDataColumns && line.size() == kCardColumns;
  if (line.size() <= fields.back().start ||
      (line.size() > end && !is_blank(line[end]) && !has_serial)) {
    return false;
  }
  std::size_t previous_end = 0;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    const FortranField& field = fields[at];
    const std::string_view text = trim(line.substr(field.start, field.width));
    if (!trim(line.substr(previous_end, field.start - previous_end)).empty() ||
        !parse_field(text, field, numbers[at])) {
      fault_ = text;
      return false;
    }
    previous_end = field.start + field.width;
  }
  return true;
}

/// Some writers miss their own widths, and editors move text. So a line may also be the right
/// number of words, or be in its columns but for an indent.
template <class Number>
bool FortranReader::parse_line(std::string_view line, std::span<const FortranField> fields,
                               std::span<Number> numbers) {
  const bool implied_before = implied_a_point_;
  const std::size_t end = fields.back().start + fields.back().width;
  const bool fills_columns = line.size() == end;
  fault_ = {};
  if (fills_columns && parse_columns(line, fields, numbers)) {
    return true;
  }
  const std::vector<std::string_view> words = free_fields(line.data());
  std::size_t parsed = 0;
  implied_a_point_ = implied_before;
  if (words.size() == fields.size()) {
    while (parsed < words.size() && parse_field(words[parsed], fields[parsed], numbers[parsed])) {
      ++parsed;
    }
    // Numbers that run together, and then more of them than are needed, can look like words.
    const bool overruns = std::ranges::any_of(words, [&](std::string_view word) {
      return word.size() > fields.front().width && line.size() > end && is_blank(line[end]);
    });
    if (parsed == words.size() && !overruns) {
      return true;
    }
  }
  implied_a_point_ = implied_before;
  const std::size_t indent = line.size() - std::min(line.size(), end);
  if ((indent > 0 && trim(line.substr(0, indent)).empty() &&
       parse_columns(line.substr(indent), fields, numbers)) ||
      parse_columns(line, fields, numbers)) {
    return true;
  }
  if (words.size() == fields.size() && parsed < words.size()) {
    fault_ = words[parsed];
  }
  return false;
}

template <class Number>
void FortranReader::read(const FortranFormat& format, std::int64_t count, std::string_view what,
                         FunctionRef<void(const char*, Number)> add) {
  std::vector<Number> numbers;
  for (std::int64_t done = 0; done < count; done += std::ssize(numbers)) {
    const char* first = skip_to_data(input_, next_);
    if (first == end_of(input_)) {
      refuse_early_end(input_, done, count, what);
    }
    while (first > next_ && is_blank(first[-1])) {
      --first;
    }
    next_ = next_line(first);
    std::string_view line(first, next_ - 1);
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    numbers.resize(std::min(std::ssize(format), count - done));
    if (!parse_line<Number>(line, std::span(format).first(numbers.size()), numbers)) {
      refuse_at(input_, first,
                fmt::format("expected {} {} in fields of {} characters{}", numbers.size(), what,
                            format[0].width,
                            fault_.empty() ? "" : fmt::format(", and found {}", quote(fault_))));
    }
    for (const Number number : numbers) {
      add(first, number);
    }
    long_read_.reach(first);
  }
}

template void FortranReader::read(const FortranFormat&, std::int64_t, std::string_view,
                                  FunctionRef<void(const char*, std::int64_t)>);
template void FortranReader::read(const FortranFormat&, std::int64_t, std::string_view,
                                  FunctionRef<void(const char*, double)>);

}  // namespace fibril::io
