// Checks a caller's CSR, CSC or BSR arrays, and uses them in place when they are canonical.

#include <algorithm>
#include <atomic>

#include "base/cpu.hpp"
#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"
#include "tensor/blocks.hpp"
#include "tensor/combine.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// Entries whose check is worth waking a thread.
constexpr std::int64_t kCheckGrain = 1 << 16;
constexpr std::int64_t kPartsPerGrain = 16;
/// Fewer entries are checked sooner than a call could arrange for its kernel to do it.
constexpr std::int64_t kFewestUnchecked = 4096;

/// These loops have no branches, so that they vectorise.
template <class Index>
FIBRIL_MULTIVERSION bool never_decreases(const Index* bounds, std::int64_t fibers) {
  int decreases = 0;
  for (std::int64_t fiber = 0; fiber < fibers; ++fiber) {
    decreases |= bounds[fiber + 1] < bounds[fiber] ? 1 : 0;
  }
  return decreases == 0;
}

/// Fibers are strictly sorted exactly when every descent in the coordinates is at the start of
/// a fiber, so it is enough to count both.
template <class Index>
FIBRIL_MULTIVERSION bool is_canonical(const Index* bounds, std::int64_t fibers,
                                      const Index* coordinates, std::int64_t extent) {
  using Unsigned = std::make_unsigned_t<Index>;
  const std::int64_t first = bounds[0];
  const std::int64_t last = bounds[fibers];
  if (first == last) {
    return true;
  }
  auto largest = static_cast<Unsigned>(coordinates[first]);
  Index descents = 0;
  for (std::int64_t at = first + 1; at < last; ++at) {
    largest = std::max(largest, static_cast<Unsigned>(coordinates[at]));
    descents += coordinates[at] <= coordinates[at - 1] ? 1 : 0;
  }
  std::int64_t fiber = 0;
  while (bounds[fiber] == first) {
    ++fiber;
  }
  while (bounds[fibers] == last) {
    --fibers;
  }
  for (; fiber <= fibers; ++fiber) {
    const Index start = bounds[fiber];
    const Index descends = coordinates[start] <= coordinates[start - 1] ? 1 : 0;
    descents -= start < bounds[fiber + 1] ? descends : 0;
  }
  const std::int64_t limit = std::min<std::int64_t>(extent - 1, std::numeric_limits<Index>::max());
  return descents == 0 && limit >= 0 && largest <= static_cast<Unsigned>(limit);
}

void check_bounds(const CompressedArrays& arrays, std::int64_t fibers, std::int64_t block_items) {
  const IndexArray& bounds = arrays.bounds;
  const char* line = arrays.by_columns ? "column" : "row";
  if (bounds.size() - 1 != fibers) {
    fail(ErrorKind::Value, "a matrix of {} {}s needs one more {} pointer than that, and has {}",
         fibers, line, line, bounds.size());
  }
  const bool ordered =
      visit_indices(bounds, [&](auto bound) { return never_decreases(bound.data(), fibers); });
  if (bounds[0] != 0 || !ordered) {
    fail(ErrorKind::Value, "the {} pointers must start at 0 and never decrease", line);
  }
  const auto values =
      static_cast<std::int64_t>(arrays.values.bytes() / size_of(arrays.dtype)) / block_items;
  if (bounds[fibers] > std::min(arrays.coordinates.size(), values)) {
    fail(ErrorKind::Value,
         "the {} pointers promise {} entries, but there are {} indices and {} values", line,
         bounds[fibers], arrays.coordinates.size(), values);
  }
}

bool is_canonical(const Level& level, std::int64_t fibers) {
  const DType wider = promote(level.bounds.dtype, level.coordinates.dtype);
  const IndexArray coordinates = convert_indices(level.coordinates, wider);
  std::atomic<bool> canonical{true};
  visit_indices(convert_indices(level.bounds, wider), [&]<class Index>(std::span<Index> bounds) {
    const std::int64_t grain = fibers / (level.positions / kCheckGrain + 1) + 1;
    parallel_ranges(fibers, grain, [&](std::int64_t begin, std::int64_t end) {
      // Each part is read twice, the second time from the nearest cache.
      for (const std::int64_t part = grain / kPartsPerGrain + 1; begin < end; begin += part) {
        if (!is_canonical(bounds.data() + begin, std::min(part, end - begin),
                          coordinates.buffer.as<Index>().data(), level.extent)) {
          canonical = false;
        }
      }
    });
  });
  return canonical;
}

Tensor made_canonical(const Tensor& tensor, Duplicates rule) {
  const std::vector<Level>& levels = tensor.pattern()->levels;
  return is_canonical(levels[1], levels[0].positions)
             ? tensor
             : combine_entries(unpack(tensor), rule, tensor.format());
}

Buffer first_items(const Buffer& buffer, std::int64_t count, DType dtype) {
  return {buffer.data(), count * size_of(dtype), buffer.owner()};
}

BlockSides checked_sides(const CompressedArrays& arrays) {
  const Shape& block = arrays.block;
  if (block.empty()) {
    return {1, 1};
  }
  if (block.size() != 2 || arrays.by_columns || std::ranges::min(block) < 1 ||
      std::ranges::max(block) > kMaxInt32 || arrays.shape[0] % block[0] != 0 ||
      arrays.shape[1] % block[1] != 0) {
    fail(ErrorKind::Value, "blocks of {} do not tile a {} matrix by rows", describe_shape(block),
         describe_shape(arrays.shape));
  }
  return {block[0], block[1]};
}

/// The unpacking of blocks would pass over those outside the matrix.
void check_block_columns(const Level& blocks) {
  for (std::int64_t at = 0; at < blocks.positions; ++at) {
    if (blocks.coordinates[at] < 0 || blocks.coordinates[at] >= blocks.extent) {
      fail(ErrorKind::Value, "block column {} is outside the {} that the matrix has",
           blocks.coordinates[at], blocks.extent);
    }
  }
}

}  // namespace

Tensor Tensor::from_compressed(const CompressedArrays& arrays) {
  return combine_compressed(arrays, Duplicates::Sum, true);
}

Tensor combine_compressed(const CompressedArrays& arrays, Duplicates rule, bool borrowed) {
  check_shape(arrays.shape);
  if (arrays.shape.size() != 2) {
    fail(ErrorKind::Value, "CSR and CSC hold matrices, not the shape {}",
         describe_shape(arrays.shape));
  }
  check_index_dtype(arrays.bounds.dtype);
  check_index_dtype(arrays.coordinates.dtype);
  const int outer = arrays.by_columns ? 1 : 0;
  const BlockSides sides = checked_sides(arrays);
  const std::int64_t fibers = arrays.shape[outer] / sides[outer];
  check_bounds(arrays, fibers, sides[0] * sides[1]);
  const std::int64_t count = arrays.bounds[fibers];
  const DType index = arrays.coordinates.dtype;
  auto pattern = std::make_shared<Pattern>();
  pattern->shape = arrays.shape;
  pattern->format.levels = {{LevelKind::Dense, outer}, {LevelKind::Compressed, 1 - outer}};
  pattern->levels.resize(2);
  pattern->levels[0] = {fibers, fibers, {}, {}};
  pattern->levels[1] = {arrays.shape[1 - outer] / sides[1 - outer],
                        count,
                        arrays.bounds,
                        {first_items(arrays.coordinates.buffer, count, index), index}};
  pattern->borrowed = borrowed;
  if (!arrays.block.empty()) {
    check_block_columns(pattern->levels[1]);
    pattern->format = blocked_format(sides);
    pattern->levels.push_back({sides[0], count * sides[0]});
    pattern->levels.push_back({sides[1], count * sides[0] * sides[1]});
  }
  Tensor tensor(pattern, first_items(arrays.values, pattern->levels.back().positions, arrays.dtype),
                Scalar(0).cast(arrays.dtype));
  pattern->is_unchecked = arrays.is_for_one_call && arrays.block.empty() &&
                          count >= kFewestUnchecked && pattern->levels[1].extent > 0;
  return pattern->is_unchecked ? tensor : made_canonical(tensor, rule);
}

Tensor check_coordinates(const Tensor& unchecked) {
  auto pattern = std::make_shared<Pattern>(*unchecked.pattern());
  pattern->is_unchecked = false;
  return made_canonical({pattern, unchecked.values(), unchecked.fill()}, Duplicates::Sum);
}

}  // namespace fibril
