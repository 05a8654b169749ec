#pragma once

// Numbers in the fixed columns of a Fortran format.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {

inline constexpr int kCardColumns = 80;

struct FortranField {
  std::size_t start = 0;
  std::size_t width = 0;
  /// The digits that lie after the point, in a number that is written without one.
  int decimals = 0;
  /// The power of ten that divides a number that is written without an exponent.
  int scale = 0;
};

/// The fields of one line. There is at least one.
using FortranFormat = std::vector<FortranField>;

/// Parses a format such as `(16I5)`, `(1P,4D20.12)` or `(3(1X,ES24.16E3))`.
std::optional<FortranFormat> parse_fortran_format(std::string_view text);

/// Reads lists of numbers, each of which starts on a new line.
class FortranReader {
 public:
  FortranReader(const Input& input, const char* start, LongRead& long_read)
      : input_(input), next_(start), long_read_(long_read) {}

  /// Calls `add(line, number)` for `count` numbers. `what` names them in errors. `Number` is
  /// int64 or double.
  template <class Number>
  void read(const FortranFormat& format, std::int64_t count, std::string_view what,
            FunctionRef<void(const char*, Number)> add);

  /// The first line that has not been read.
  [[nodiscard]] const char* position() const { return next_; }
  /// Whether a value was changed by a decimal point that only its format gave.
  [[nodiscard]] bool implied_a_point() const { return implied_a_point_; }

 private:
  template <class Number>
  bool parse_line(std::string_view line, std::span<const FortranField> fields,
                  std::span<Number> numbers);
  template <class Number>
  bool parse_columns(std::string_view line, std::span<const FortranField> fields,
                     std::span<Number> numbers);
  bool parse_field(std::string_view text, const FortranField& field, double& value);
  static bool parse_field(std::string_view text, const FortranField& field, std::int64_t& value);

  const Input& input_;
  const char* next_;
  LongRead& long_read_;
  bool implied_a_point_ = false;
  std::string_view fault_;  // the field that `parse_line` could not read, if there was one
};

}  // namespace fibril::io
