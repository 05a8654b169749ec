#include "tensor/blocks.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// Fewer fibers than 4 share too few loads to beat CSR.
constexpr std::array<std::int64_t, 7> kFiberCounts{32, 24, 16, 12, 8, 6, 4};
constexpr std::array<std::int64_t, 9> kFiberLengths{32, 24, 16, 12, 8, 6, 4, 3, 2};
constexpr int kSamples = 5;
/// The share of a block that must hold entries: in the sample, and at least in the whole matrix.
constexpr double kSampledFill = 0.75;
constexpr double kLeastFill = 0.6;
constexpr std::int64_t kCopyGrain = 1 << 15;

/// Groups of neighbouring fibers, each with the coordinates that any of its fibers has.
struct Sample {
  double entries = 0;
  std::vector<std::vector<std::int64_t>> unions;
};

Sample sample_groups(const Level& level, std::int64_t fibers, std::int64_t count) {
  Sample sample;
  for (int number = 0; number < kSamples; ++number) {
    const std::int64_t entry = share_start(level.positions, 2 * number + 1, 2 * kSamples);
    const std::int64_t fiber = visit_indices(level.bounds, [&](auto bounds) -> std::int64_t {
      return std::ranges::upper_bound(bounds, entry) - bounds.begin() - 1;
    });
    const std::int64_t first = fiber - fiber % count;
    std::vector<std::int64_t>& all = sample.unions.emplace_back();
    for (std::int64_t own = first; own < std::min(first + count, fibers); ++own) {
      const std::ptrdiff_t before = std::ssize(all);
      for (std::int64_t at = level.bounds[own]; at < level.bounds[own + 1]; ++at) {
        all.push_back(level.coordinates[at]);
      }
      sample.entries += static_cast<double>(std::ssize(all) - before);
      std::inplace_merge(all.begin(), all.begin() + before, all.end());
      all.erase(std::unique(all.begin(), all.end()), all.end());
    }
  }
  return sample;
}

bool fills(const Sample& sample, std::int64_t count, std::int64_t length) {
  std::int64_t blocks = 0;
  for (const std::vector<std::int64_t>& all : sample.unions) {
    for (std::size_t at = 0; at < all.size(); ++at) {
      blocks += at == 0 || all[at] / length != all[at - 1] / length ? 1 : 0;
    }
  }
  return sample.entries >= kSampledFill * static_cast<double>(blocks * count * length);
}

bool pads_empty_lines(const std::vector<bool>& used, std::int64_t side) {
  for (std::int64_t at = 0; at < std::ssize(used); ++at) {
    if (used[at] != used[at - at % side]) {
      return true;
    }
  }
  return false;
}

/// Checks blocks of `count` fibers by `length` coordinates against the whole matrix.
std::optional<FoundBlocks> verify(const Pattern& pattern, std::int64_t count, std::int64_t length) {
  const Level& level = pattern.levels[1];
  std::vector<bool> fibers(pattern.levels[0].extent);
  std::vector<bool> coordinates(level.extent);
  std::vector<std::int64_t> last_group(ceil_divide(level.extent, length), -1);
  std::int64_t blocks = 0;
  for (std::int64_t fiber = 0; fiber < std::ssize(fibers); ++fiber) {
    fibers[fiber] = level.bounds[fiber] < level.bounds[fiber + 1];
    for (std::int64_t at = level.bounds[fiber]; at < level.bounds[fiber + 1]; ++at) {
      coordinates[level.coordinates[at]] = true;
      blocks +=
          std::exchange(last_group[level.coordinates[at] / length], fiber / count) != fiber / count
              ? 1
              : 0;
    }
  }
  FoundBlocks found{{count, length},
                    {pads_empty_lines(fibers, count), pads_empty_lines(coordinates, length)}};
  if (pattern.format.levels[0].mode == 1) {
    std::ranges::reverse(found.sides);
    std::ranges::reverse(found.pad_empty_lines);
  }
  return static_cast<double>(level.positions) <
                 kLeastFill * static_cast<double>(blocks * count * length)
             ? std::nullopt
             : std::optional(found);
}

}  // namespace

Format blocked_format(const BlockSides& sides) {
  return {{{LevelKind::Dense, 0, sides[0]},
           {LevelKind::Compressed, 1, sides[1]},
           {LevelKind::Dense, 0},
           {LevelKind::Dense, 1}}};
}

BlockSides sides_of(const Format& blocked) {
  return {blocked.levels[0].scale, blocked.levels[1].scale};
}

Tensor split_into_blocks(const Tensor& matrix) {
  static const Format kSplit = Format::parse("dsdd", 4);
  auto pattern = std::make_shared<Pattern>(*matrix.pattern());
  const auto [rows, columns] = sides_of(pattern->format);
  pattern->shape = {pattern->shape[0] / rows, pattern->shape[1] / columns, rows, columns};
  pattern->format = kSplit;
  return {pattern, matrix.values(), matrix.fill()};
}

Tensor join_blocks(const Tensor& split) {
  auto pattern = std::make_shared<Pattern>(*split.pattern());
  const Shape& shape = split.shape();
  pattern->shape = {shape[0] * shape[2], shape[1] * shape[3]};
  pattern->format = blocked_format({shape[2], shape[3]});
  return {pattern, split.values(), split.fill()};
}

Tensor blocks_to_rows(const Tensor& matrix) {
  const Level& blocks = matrix.pattern()->levels[1];
  const std::int64_t height = sides_of(matrix.format())[0];
  const std::int64_t width = sides_of(matrix.format())[1];
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  const auto width_of = [&](std::int64_t block) {
    return std::min(width, columns - blocks.coordinates[block] * width);
  };
  const DType index = index_dtype_for(std::max(columns, matrix.pattern()->levels.back().positions));
  Level entries{columns, 0, zeroed_indices(rows + 1, index)};
  Buffer values;
  visit_indices(entries.bounds, [&]<class Index>(std::span<Index> bounds) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t end = blocks.bounds[row / height + 1];
      const std::int64_t count = end - blocks.bounds[row / height];
      entries.positions += count == 0 ? 0 : (count - 1) * width + width_of(end - 1);
      bounds[row + 1] = static_cast<Index>(entries.positions);
    }
    entries.coordinates = allocate_indices(entries.positions, index);
    values = Buffer::allocate(entries.positions, size_of(matrix.dtype()));
    visit_item(size_of(matrix.dtype()), [&]<class Item>(Item) {
      parallel_ranges(
          rows, rows / (entries.positions / kCopyGrain + 1) + 1,
          [&](std::int64_t begin, std::int64_t end) {
            Index* coordinate = entries.coordinates.buffer.as<Index>().data() + bounds[begin];
            Item* value = values.as<Item>().data() + bounds[begin];
            for (std::int64_t row = begin; row < end; ++row) {
              const std::int64_t last = blocks.bounds[row / height + 1];
              for (std::int64_t block = blocks.bounds[row / height]; block < last; ++block) {
                const Item* source =
                    matrix.values().as<Item>().data() + (block * height + row % height) * width;
                const std::int64_t first = blocks.coordinates[block] * width;
                for (std::int64_t column = first; column < std::min(first + width, columns);
                     ++column) {
                  *coordinate++ = static_cast<Index>(column);
                  *value++ = *source++;
                }
              }
            }
          });
    });
  });
  return {std::make_shared<Pattern>(
              Pattern{matrix.shape(), Format::parse("csr", 2), {{rows, rows}, entries}}),
          values, matrix.fill()};
}

std::optional<FoundBlocks> find_blocks(const Pattern& pattern) {
  if (!is_dense_over_compressed(pattern.format) ||
      pattern.levels[1].positions < pattern.levels[1].extent) {
    return std::nullopt;
  }
  for (const std::int64_t count :
       pattern.levels[1].positions == 0 ? std::span<const std::int64_t>() : kFiberCounts) {
    const Sample sample = sample_groups(pattern.levels[1], pattern.levels[0].extent, count);
    if (fills(sample, count, 1)) {
      const auto* found = std::ranges::find_if(
          kFiberLengths, [&](std::int64_t length) { return fills(sample, count, length); });
      return verify(pattern, count, found == kFiberLengths.end() ? 1 : *found);
    }
  }
  return std::nullopt;
}

}  // namespace fibril
