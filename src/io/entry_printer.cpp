#include "io/entry_printer.hpp"

#include <algorithm>
#include <charconv>

#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

constexpr std::int64_t kEntriesPerPiece = 1 << 14;
/// The longest that any number prints, with the blank after it.
constexpr std::size_t kNumberBytes = 26;

/// The type among those that print that holds `dtype`, or each part of it.
DType printed_dtype(DType dtype) {
  if (!is_inexact(dtype)) {
    return dtype == DType::UInt64 ? DType::UInt64 : DType::Int64;
  }
  return promote(dtype, DType::Float32);
}

template <class Number>
char* print_number(char* at, Number number) {
  at = std::to_chars(at, at + kNumberBytes, number).ptr;
  *at = ' ';
  return at + 1;
}

template <class Number>
std::string print_lines(const Entries& entries, std::int64_t begin, std::int64_t end) {
  const std::int64_t parts = is_complex(entries.dtype) ? 2 : 1;
  const Buffer room =
      Buffer::allocate((end - begin) * (std::ssize(entries.coordinates) + parts), kNumberBytes);
  char* at = room.as<char>().data();
  for (std::int64_t entry = begin; entry < end; ++entry) {
    for (const IndexArray& coordinates : entries.coordinates) {
      at = print_number(at, coordinates[entry] + 1);
    }
    for (const Number number : entries.values.as<Number>().subspan(entry * parts, parts)) {
      at = print_number(at, number);
    }
    at[-1] = '\n';
  }
  return {room.as<char>().data(), at};
}

auto line_printer(DType dtype) {
  switch (real_part_of(dtype)) {
    case DType::Int64: return print_lines<std::int64_t>;
    case DType::UInt64: return print_lines<std::uint64_t>;
    case DType::Float32: return print_lines<float>;
    default: return print_lines<double>;
  }
}

}  // namespace

Entries entries_to_print(const Output& output, const Tensor& tensor) {
  if (!tensor.is_dense() && !tensor.fill().is_zero()) {
    fail(ErrorKind::Value,
         "cannot write {}: this file format has no place for the fill {}; make the tensor dense, "
         "or write a .npy file",
         output.name(), tensor.fill().to_string());
  }
  return tensor.to_entries();
}

void print_entries(Output& output, const Entries& entries) {
  Entries printed = entries;
  printed.dtype = printed_dtype(entries.dtype);
  printed.values = cast_items(entries.values, entries.count, entries.dtype, printed.dtype);
  const auto print = line_printer(printed.dtype);
  output.write_pieces(ceil_divide(entries.count, kEntriesPerPiece), [&](std::int64_t piece) {
    const std::int64_t begin = piece * kEntriesPerPiece;
    return print(printed, begin, std::min(begin + kEntriesPerPiece, entries.count));
  });
}

}  // namespace fibril::io
