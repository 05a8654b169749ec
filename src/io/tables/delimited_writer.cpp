// Other programs stumble on comments, so one declares the shape only where reading needs it.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "io/tables/delimited.hpp"
#include "io/text/entry_printer.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

constexpr std::int64_t kValuesPerPiece = 1 << 14;

template <class Number>
void append(std::string& text, Number number, char after) {
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  if constexpr (std::is_same_v<Number, float>) {
    // Readers parse a double and round it again, which may miss the float of the shortest digits.
    double parsed = 0;
    std::from_chars(digits.data(), end, parsed);
    if (static_cast<float>(parsed) != number) {
      end = std::to_chars(digits.data(), digits.data() + digits.size(), double{number}).ptr;
    }
  }
  text.append(digits.data(), end);
  text += after;
}

/// Writes what `print(text, position, value)` appends for each of `count` values.
template <class Print>
void print_values(Output& output, const Buffer& values, std::int64_t count, DType dtype,
                  const Print& print) {
  const auto print_as = [&]<class Number>(Number) {
    const Buffer numbers = cast_items(values, count, dtype, dtype_of<Number>());
    output.write_pieces(ceil_divide(count, kValuesPerPiece), [&](std::int64_t piece) {
      std::string text;
      const std::int64_t end = std::min((piece + 1) * kValuesPerPiece, count);
      for (std::int64_t at = piece * kValuesPerPiece; at < end; ++at) {
        print(text, at, numbers.as<Number>()[at]);
      }
      return text;
    });
  };
  if (is_inexact(dtype)) {
    dtype == DType::Float64 ? print_as(double{}) : print_as(float{});
  } else {
    dtype == DType::UInt64 ? print_as(std::uint64_t{}) : print_as(std::int64_t{});
  }
}

void check_fit(const Output& output, const Tensor& tensor, std::string_view what, int least_rank) {
  if (is_complex(tensor.dtype())) {
    fail(ErrorKind::Type, "cannot write {}: {} has no complex values; use .mtx or .npz",
         output.name(), what);
  }
  if (tensor.rank() < least_rank || tensor.rank() > 2) {
    fail(ErrorKind::Value, "cannot write {}: {} cannot hold a tensor of rank {}; use .tns or .npz",
         output.name(), what, tensor.rank());
  }
}

void declare(Output& output, std::string_view reading, const Shape& shape) {
  const std::string extents =
      join(shape, "", [](std::int64_t extent) { return fmt::format(" {}", extent); });
  output.write(fmt::format("# fibril: {}{}\n", reading, extents));
}

/// Whether the rows alone read back as this shape, and could be taken for nothing else.
bool is_plain_table(const Tensor& table) {
  if (table.rank() == 0 || table.nnz() == 0 || table.rank() == 1 || table.shape()[1] == 1) {
    return table.rank() == 1 && table.nnz() > 0;
  }
  const Buffer start = cast_items(table.values(), 2, table.dtype(), DType::Float64);
  const double first = start.as<double>()[0];
  const double second = start.as<double>()[1];
  if (first != std::floor(first) || second != std::floor(second) || second < 0) {
    return true;
  }
  // Such a row may be an edge, one number with a decimal comma, or a header that counts columns.
  return table.shape()[1] > 4 && (first != 0 || second != 1);
}

bool is_least_square(const Entries& entries) {
  const auto reaches_end = [&](const IndexArray& array) {
    return visit_indices(array, [&](auto ids) {
      return std::ranges::count(ids.first(entries.count), entries.shape[0] - 1) > 0;
    });
  };
  return entries.shape[0] == entries.shape[1] &&
         std::ranges::any_of(entries.coordinates, reaches_end);
}

}  // namespace

void write_edges(Output& output, const Tensor& tensor, char separator) {
  check_fit(output, tensor, "an edge list", 2);
  const bool drops_zeros = tensor.is_dense();
  const Entries entries =
      entries_to_print(output, drops_zeros ? tensor.with_fill(0).as_format("csr") : tensor);
  if (!is_least_square(entries)) {
    declare(output, "edges", entries.shape);
  }
  output.write(
      fmt::format("{1}source{0}target{0}weight\n", separator, separator == kBlanks ? "# " : ""));
  print_values(output, entries.values, entries.count, entries.dtype,
               [&](std::string& text, std::int64_t at, auto value) {
                 append(text, entries.coordinates[0][at], separator);
                 append(text, entries.coordinates[1][at], separator);
                 append(text, value, '\n');
               });
}

void write_table(Output& output, const Tensor& tensor, char separator) {
  check_fit(output, tensor, "a table", 0);
  const Tensor table = tensor.to_dense();
  if (!is_plain_table(table)) {
    declare(output, "table", table.shape());
  }
  const std::int64_t width = table.rank() == 2 ? table.shape()[1] : 1;
  print_values(output, table.values(), table.nnz(), table.dtype(),
               [&](std::string& text, std::int64_t at, auto value) {
                 // A bare 0 above floats is how pandas heads a column.
                 if (at == 0 && table.rank() == 1 && is_float(table.dtype()) && value == 0 &&
                     !std::signbit(value)) {
                   text += "0.";
                 }
                 append(text, value, (at + 1) % width == 0 ? '\n' : separator);
               });
}

}  // namespace fibril::io
