#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "io/text/entry_printer.hpp"
#include "io/text/fortran.hpp"
#include "io/text/harwell_boeing.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

constexpr std::int64_t kLinesPerPiece = 1 << 12;
/// 17 digits keep every bit. The sign, the point and an exponent of 3 digits leave one blank.
constexpr int kRealWidth = 25;
constexpr int kRealDecimals = 16;

/// Numbers in fields of one width, as many to a line as fit.
struct List {
  std::int64_t count;
  int width;

  [[nodiscard]] int per_line() const { return kCardColumns / width; }
  [[nodiscard]] std::int64_t lines() const { return ceil_divide(count, per_line()); }
  [[nodiscard]] std::string integer_format() const {
    return fmt::format("({}I{})", per_line(), width);
  }
};

/// With a blank before each number, for the readers that split lines into words.
int width_for(std::int64_t number) {
  return static_cast<int>(std::to_string(number).size()) + 1;
}

template <class NumberAt>
void write_list(Output& output, const List& list, const NumberAt& number_at) {
  const std::int64_t per_piece = kLinesPerPiece * list.per_line();
  output.write_pieces(ceil_divide(list.count, per_piece), [&](std::int64_t piece) {
    fmt::memory_buffer text;
    const std::int64_t end = std::min((piece + 1) * per_piece, list.count);
    for (std::int64_t at = piece * per_piece; at < end; ++at) {
      if constexpr (std::is_integral_v<decltype(number_at(at))>) {
        fmt::format_to(std::back_inserter(text), "{:>{}}", number_at(at), list.width);
      } else {
        fmt::format_to(std::back_inserter(text), "{:>{}.{}E}", number_at(at), list.width,
                       kRealDecimals);
      }
      if ((at + 1) % list.per_line() == 0 || at + 1 == end) {
        text.push_back('\n');
      }
    }
    return fmt::to_string(text);
  });
}

/// The values as int64, float64 or complex128.
Buffer wide_values(const Output& output, const CompressedArrays& arrays) {
  const DType wide =
      is_inexact(arrays.dtype) ? promote(arrays.dtype, DType::Float64) : DType::Int64;
  Buffer values = cast_items(arrays.values, arrays.coordinates.size(), arrays.dtype, wide);
  if (arrays.dtype == DType::UInt64 &&
      std::ranges::any_of(arrays.values.as<std::uint64_t>(),
                          [](std::uint64_t value) { return value > kMaxInt64; })) {
    fail(ErrorKind::Value,
         "cannot write {}: Harwell-Boeing integers are signed, and a value is 2^63 or more; use "
         ".mtx or .npz",
         output.name());
  }
  return values;
}

int value_width(DType dtype, std::span<const std::int64_t> integers) {
  if (is_inexact(dtype) || integers.empty()) {
    return kRealWidth;
  }
  const auto [least, most] = std::ranges::minmax(integers);
  return std::max(width_for(least), width_for(most));
}

}  // namespace

void write_harwell_boeing(Output& output, const Tensor& tensor) {
  const CompressedArrays arrays = arrays_to_print(output, tensor, true);
  const Buffer wide = wide_values(output, arrays);
  const std::int64_t count = arrays.coordinates.size();
  const bool is_whole = !is_inexact(arrays.dtype);
  const List pointers{arrays.bounds.size(), width_for(count + 1)};
  const List rows{count, width_for(arrays.shape[0])};
  const List values{is_complex(arrays.dtype) ? 2 * count : count,
                    value_width(arrays.dtype, wide.as<const std::int64_t>().first(count))};
  const char inexact_letter = is_complex(arrays.dtype) ? 'C' : 'R';
  output.write(fmt::format(
      "{:<72}{:<8}\n{:14}{:14}{:14}{:14}\n{}{}A{:11} {:13} {:13} {:13}{:14}\n{:<16}{:<16}{:<20}\n",
      "Written by Fibril", "FIBRIL", pointers.lines() + rows.lines() + values.lines(),
      pointers.lines(), rows.lines(), values.lines(), is_whole ? 'I' : inexact_letter,
      arrays.shape[0] == arrays.shape[1] ? 'U' : 'R', "", arrays.shape[0], arrays.shape[1], count,
      0, pointers.integer_format(), rows.integer_format(),
      is_whole ? values.integer_format()
               : fmt::format("({}E{}.{})", values.per_line(), kRealWidth, kRealDecimals)));
  write_list(output, pointers, [&](std::int64_t at) { return arrays.bounds[at] + 1; });
  write_list(output, rows, [&](std::int64_t at) { return arrays.coordinates[at] + 1; });
  if (is_whole) {
    write_list(output, values, [&](std::int64_t at) { return wide.as<std::int64_t>()[at]; });
  } else {
    write_list(output, values, [&](std::int64_t at) { return wide.as<double>()[at]; });
  }
}

}  // namespace fibril::io
