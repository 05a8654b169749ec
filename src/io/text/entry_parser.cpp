#include "io/text/entry_parser.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/thread_pool.hpp"
#include "io/text/lines.hpp"
#include "io/text/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

/// The text of one task: scheduling, for the balance of the load.
constexpr std::int64_t kChunkBytes = 1 << 17;

/// The chunks between two reports of progress, whose text is in memory together: that memory, for
/// the balance of the load.
std::size_t chunks_per_wave() {
  return std::max(128, 8 * num_threads());
}

/// Thrown by a coordinate that is valid, but beyond the index type that is being tried.
struct IndexTooNarrow : std::exception {};

/// Whole lines, whose entries go to the positions from `first` on.
struct Chunk {
  const char* begin;
  const char* end;
  std::int64_t first = 0;
  std::int64_t count = 0;  // at most, until it is parsed
};

int numbers_per_value(const EntryLayout& layout) {
  const int parts = is_complex(layout.dtype) ? 2 : 1;
  return layout.has_values ? parts : 0;
}

std::int64_t numbers_per_line(const EntryLayout& layout) {
  return std::ssize(layout.shape) + numbers_per_value(layout);
}

std::string coordinate_fault(const EntryLayout& layout, std::size_t mode, std::string_view word) {
  std::int64_t coordinate = 0;
  if (parse_rare_number(word.data(), coordinate) == nullptr) {
    return fmt::format("{} is not a coordinate", quote(word));
  }
  const bool is_matrix = layout.shape.size() == 2;
  const std::string subject = is_matrix
                                  ? fmt::format("{} {}", mode == 0 ? "row" : "column", coordinate)
                                  : fmt::format("coordinate {} of mode {}", coordinate, mode);
  if (coordinate < layout.base) {
    return fmt::format("{} is below {}, where counting starts", subject, layout.base);
  }
  if (layout.shape[mode] == kMaxInt64) {
    return fmt::format("{} is too large: a size must be below 2^63", subject);
  }
  return fmt::format("{} is outside the declared {} {}", subject, describe_shape(layout.shape),
                     is_matrix ? "matrix" : "tensor");
}

/// Says what is wrong with the word at `at`, which should be number `field` of `line`.
[[noreturn, gnu::noinline]] void refuse_word(const Input& input, const EntryLayout& layout,
                                             const char* line, const char* at, std::int64_t field) {
  const std::string_view word = word_at(at);
  if (word.empty() || field == numbers_per_line(layout)) {
    refuse_at(input, line,
              fmt::format("an entry of this file has {} number{}, and this line has {}",
                          numbers_per_line(layout), numbers_per_line(layout) == 1 ? "" : "s",
                          words_at(line).size()));
  }
  if (word.find_first_of(",;") != std::string_view::npos) {
    refuse_at(input, line,
              fmt::format("{} is not a number; separate numbers by blanks, and write decimals "
                          "with a point",
                          quote(word)));
  }
  if (field < std::ssize(layout.shape)) {
    refuse_at(input, line, coordinate_fault(layout, field, word));
  }
  double real = 0;
  if (parse_rare_number(word.data(), real) == nullptr) {
    refuse_at(input, line, fmt::format("{} is not a number", quote(word)));
  }
  refuse_at(input, line,
            fmt::format("{} is not a value of {}{}", quote(word), name_of(layout.dtype),
                        layout.fraction_advice));
}

/// Returns the number of entries. A complex value is two of `Number`.
template <class Index, class Number>
[[gnu::flatten]] std::int64_t parse_chunk(const Input& input, const EntryLayout& layout,
                                          const Chunk& chunk, const Entries& entries) {
  const int rank = static_cast<int>(layout.shape.size());
  const int parts = numbers_per_value(layout);
  const std::int64_t base = layout.base;
  const ValueRange range = layout.range;
  std::array<Index*, kMaxRank> coordinates{};
  for (int mode = 0; mode < rank; ++mode) {
    coordinates[mode] = entries.coordinates[mode].buffer.as<Index>().data();
  }
  Number* values = entries.values.as<Number>().data() + chunk.first * parts;
  const char* const end = chunk.end;
  const std::int64_t limit = chunk.first + chunk.count;
  std::int64_t position = chunk.first;
  for (const char* at = chunk.begin; at < end; at = next_line(at)) {
    const char* const line = at = skip_blanks(at);
    if (ends_data(*at)) {
      continue;
    }
    if (position == limit) {
      refuse_at(input, line, "the file changed while it was being read");
    }
    for (int mode = 0; mode < rank; ++mode) {
      std::int64_t coordinate = 0;
      const char* next = parse_number(at, end, coordinate);
      if (next == nullptr || coordinate < base || coordinate - base >= layout.shape[mode]) {
        refuse_word(input, layout, line, at, mode);
      }
      if (coordinate - base >= std::numeric_limits<Index>::max()) {
        throw IndexTooNarrow();
      }
      coordinates[mode][position] = static_cast<Index>(coordinate - base);
      at = skip_blanks(next);
    }
    for (int part = 0; part < parts; ++part) {
      const char* next = parse_number(at, end, *values);
      if (next == nullptr) {
        refuse_word(input, layout, line, at, rank + part);
      }
      range.check(input, {at, next}, *values++);
      at = skip_blanks(next);
    }
    if (!ends_data(*at)) {
      refuse_word(input, layout, line, at, rank + parts);
    }
    ++position;
  }
  return position - chunk.first;
}

template <class Index>
auto chunk_parser(DType dtype) {
  if (is_inexact(dtype)) {
    return parse_chunk<Index, double>;
  }
  return dtype == DType::Int64 ? parse_chunk<Index, std::int64_t>
                               : parse_chunk<Index, std::uint64_t>;
}

/// The end of the chunk that starts at `begin`. It never parts a CR from its LF.
const char* chunk_end(const char* begin, const char* end) {
  if (end - begin <= kChunkBytes) {
    return end;
  }
  const char* stop = next_line(begin + kChunkBytes);
  return std::min(stop < end && *stop == '\n' ? stop + 1 : stop, end);
}

template <class Body>
void run_wave(const Input& input, std::span<Chunk> wave, const Body& body) {
  parallel_for(std::ssize(wave), num_threads(), [&](std::int64_t at, int) { body(wave[at]); });
  input.release(wave.front().begin, wave.back().end);
}

/// Gives each chunk room for an entry per line, and for the faulty line at which it may stop.
std::vector<Chunk> split_lines(const Input& input, const char* begin, std::int64_t numbers) {
  const char* const end = end_of(input);
  std::vector<Chunk> chunks;
  do {
    const std::size_t first = chunks.size();
    do {
      chunks.push_back({begin, chunk_end(begin, end)});
      begin = chunks.back().end;
    } while (begin < end && chunks.size() - first < chunks_per_wave());
    run_wave(input, std::span(chunks).subspan(first), [&](Chunk& chunk) {
      const std::int64_t lines =
          count_line_ends(chunk.begin, chunk.end) + (chunk.end == end ? 1 : 0);
      chunk.count = std::min(lines, (chunk.end - chunk.begin) / (2 * numbers) + 1);
    });
  } while (begin < end);
  for (std::size_t at = 1; at < chunks.size(); ++at) {
    chunks[at].first = chunks[at - 1].first + chunks[at - 1].count;
  }
  return chunks;
}

/// `items` without the gaps that comments and blank lines left between the chunks.
Buffer close_gaps(const Buffer& items, DType dtype, std::span<const Chunk> chunks) {
  const std::size_t item = size_of(dtype);
  std::int64_t count = 0;
  for (const Chunk& chunk : chunks) {
    if (chunk.first != count) {
      std::memmove(items.data() + count * item, items.data() + chunk.first * item,
                   chunk.count * item);
    }
    count += chunk.count;
  }
  return {items.data(), count * item, items.owner()};
}

void check_count(const Input& input, const char* start, std::int64_t promised, std::int64_t found) {
  if (found < promised) {
    refuse_early_end(input, found, promised, "entries");
  }
  if (found > promised) {
    const char* extra = skip_to_data(input, start);
    for (std::int64_t entry = 0; entry < promised; ++entry) {
      extra = skip_to_data(input, next_line(extra));
    }
    refuse_at(input, extra,
              fmt::format("the header promises {} entries, and the file has {}", promised, found));
  }
}

Entries parse_chunks(const Input& input, std::vector<Chunk> chunks, const EntryLayout& layout,
                     DType index, const std::function<void(double)>& progress) {
  const std::int64_t room = chunks.back().first + chunks.back().count;
  Entries entries{layout.shape, 0, {}, layout.dtype, {}};
  entries.values =
      layout.has_values ? Buffer::allocate(room, size_of(layout.dtype)) : filled_buffer(room, 1.0);
  for (std::size_t mode = 0; mode < layout.shape.size(); ++mode) {
    entries.coordinates.push_back(allocate_indices(room, index));
  }
  const auto parse = index == DType::Int32 ? chunk_parser<std::int32_t>(layout.dtype)
                                           : chunk_parser<std::int64_t>(layout.dtype);
  for (std::size_t done = 0; done < chunks.size();) {
    const std::size_t count = std::min(chunks_per_wave(), chunks.size() - done);
    run_wave(input, std::span(chunks).subspan(done, count),
             [&](Chunk& chunk) { chunk.count = parse(input, layout, chunk, entries); });
    done += count;
    if (progress && count < chunks.size()) {
      progress(static_cast<double>(done) / static_cast<double>(chunks.size()));
    }
  }
  for (IndexArray& coordinates : entries.coordinates) {
    coordinates.buffer = close_gaps(coordinates.buffer, index, chunks);
  }
  entries.values = close_gaps(entries.values, layout.dtype, chunks);
  entries.count = static_cast<std::int64_t>(entries.values.bytes() / size_of(layout.dtype));
  check_count(input, chunks.front().begin, layout.count.value_or(entries.count), entries.count);
  return entries;
}

}  // namespace

Entries parse_entries(const Input& input, const char* start, const EntryLayout& layout,
                      const std::function<void(double)>& progress) {
  const std::vector<Chunk> chunks =
      split_lines(input, std::min(start, end_of(input)), numbers_per_line(layout));
  const DType index = index_dtype_for(layout.shape.empty() ? 0 : std::ranges::max(layout.shape));
  try {
    return parse_chunks(input, chunks, layout, layout.prefers_narrow ? DType::Int32 : index,
                        progress);
  } catch (const IndexTooNarrow&) {
    return parse_chunks(input, chunks, layout, index, progress);
  }
}

}  // namespace fibril::io
