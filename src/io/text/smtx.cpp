// DLMC's .smtx: a line `rows, columns, entries`, then CSR's pointers and columns. It has no values.

#include <algorithm>
#include <array>

#include "io/file_format.hpp"
#include "io/text/assemble.hpp"
#include "io/text/compressed_lists.hpp"
#include "io/text/entry_printer.hpp"
#include "io/text/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

constexpr std::int64_t kNumbersPerPiece = 1 << 15;

std::array<std::int64_t, 3> parse_sizes(const Input& input, const char* line) {
  std::string spaced(line, next_line(line));
  std::ranges::replace(spaced, ',', ' ');
  const std::vector<std::string_view> words = words_at(spaced.data());
  std::array<std::int64_t, 3> sizes{};
  for (std::size_t at = 0; at < sizes.size(); ++at) {
    if (words.size() != sizes.size() || parse_rare_number(words[at].data(), sizes[at]) == nullptr ||
        sizes[at] < 0) {
      refuse_at(input, line,
                "expected the number of rows, of columns and of entries, as in '64, 256, 327'");
    }
  }
  return sizes;
}

/// Calls `add(at, number)` for `count` numbers from `at` on, and returns their end.
template <class Add>
const char* parse_list(const Input& input, const char* at, std::int64_t count,
                       std::string_view what, LongRead& long_read, const Add& add) {
  for (std::int64_t done = 0; done < count; ++done) {
    const char* word = skip_to_data(input, at);
    if (word == end_of(input)) {
      refuse_early_end(input, done, count, what);
    }
    std::int64_t number = 0;
    at = parse_number(word, end_of(input), number);
    if (at == nullptr) {
      refuse_at(input, word, fmt::format("{} is not a whole number", quote(word_at(word))));
    }
    add(word, number);
    long_read.reach(word);
  }
  return at;
}

Tensor read_smtx(const Input& input, const ReadOptions& options) {
  const char* header = skip_to_data(input, input.bytes().data());
  const auto [rows, columns, count] = parse_sizes(input, header);
  CompressedLists lists(input, header, {{rows, columns}, false, count, 0});
  LongRead long_read(input, options.progress);
  const char* at =
      parse_list(input, next_line(header), lists.pointer_count(), "row pointers", long_read,
                 [&](const char* word, std::int64_t number) { lists.add_pointer(word, number); });
  at = parse_list(input, at, count, "entries", long_read,
                  [&](const char* word, std::int64_t number) { lists.add_index(word, number); });
  if (at = skip_to_data(input, at); at != end_of(input)) {
    refuse_at(input, at, fmt::format("the header promises {} entries, and more follow", count));
  }
  Entries entries = lists.entries();
  entries.values = filled_buffer(count, 1.0);
  return assemble(entries, duplicates_of(options));
}

void write_list(Output& output, const IndexArray& list) {
  output.write_pieces(ceil_divide(list.size(), kNumbersPerPiece), [&](std::int64_t piece) {
    std::string text;
    const std::int64_t end = std::min((piece + 1) * kNumbersPerPiece, list.size());
    for (std::int64_t at = piece * kNumbersPerPiece; at < end; ++at) {
      text += at == 0 ? "" : " ";
      text += std::to_string(list[at]);
    }
    return text;
  });
  output.write("\n");
}

void write_smtx(Output& output, const Tensor& tensor) {
  const CompressedArrays arrays = arrays_to_print(
      output, tensor.is_dense() && tensor.rank() == 2 ? tensor.as_format("csr") : tensor, false);
  const std::int64_t count = arrays.coordinates.size();
  const Buffer ones = filled_buffer(count, Scalar(1).cast(arrays.dtype));
  if (!std::ranges::equal(ones.as<char>(), arrays.values.as<char>().first(ones.bytes()))) {
    fail(ErrorKind::Value,
         "cannot write {}: .smtx holds a pattern, so every stored value must be 1; use .mtx or "
         ".npz to keep the values",
         output.name());
  }
  output.write(fmt::format("{}, {}, {}\n", arrays.shape[0], arrays.shape[1], count));
  write_list(output, arrays.bounds);
  write_list(output, arrays.coordinates);
}

}  // namespace

const FileFormat kSmtx{".smtx", nullptr, read_smtx, write_smtx};

}  // namespace fibril::io
