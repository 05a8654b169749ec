#include "tensor/convert.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "tensor/arrays.hpp"
#include "tensor/blocks.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// Entries that make a thread's own counters worth their cost in a transpose.
constexpr std::int64_t kTransposeGrain = 1 << 15;

bool is_dense_over_compressed(const Format& format) {
  return format.depth() == 2 && format.levels[0].kind == LevelKind::Dense &&
         format.levels[1].kind == LevelKind::Compressed;
}

bool has_narrow_indices(const Level& level) {
  return level.bounds.dtype == DType::Int32 && level.coordinates.dtype == DType::Int32;
}

/// A counting sort between CSR and CSC. Each part of the rows has its own counters.
template <class Index, class Item>
void transpose_entries(const Level& from, const Item* values, const Level& to, Item* moved) {
  const std::span<const Index> bounds = from.bounds.buffer.as<const Index>();
  const Index* columns = from.coordinates.buffer.as<Index>().data();
  const int parts = static_cast<int>(std::clamp<std::int64_t>(
      from.positions / std::max(kTransposeGrain, 2 * from.extent), 1, num_threads()));
  const auto first_row = [&](std::int64_t part) {
    const std::int64_t entry = share_start(from.positions, part, parts);
    return std::ranges::lower_bound(bounds, entry) - bounds.begin();
  };
  const Buffer counters = Buffer::zeroed(parts * from.extent, sizeof(Index));
  parallel_for(parts, parts, [&](std::int64_t part, int) {
    Index* count = counters.as<Index>().data() + part * from.extent;
    const std::int64_t end = bounds[first_row(part + 1)];
    for (std::int64_t at = bounds[first_row(part)]; at < end; ++at) {
      ++count[columns[at]];
    }
  });
  Index total = 0;
  for (std::int64_t column = 0; column < from.extent; ++column) {
    to.bounds.buffer.as<Index>()[column] = total;
    for (int part = 0; part < parts; ++part) {
      total += std::exchange(counters.as<Index>()[part * from.extent + column], total);
    }
  }
  to.bounds.buffer.as<Index>()[from.extent] = total;
  parallel_for(parts, parts, [&](std::int64_t part, int) {
    Index* next = counters.as<Index>().data() + part * from.extent;
    Index* rows = to.coordinates.buffer.as<Index>().data();
    const std::int64_t last_row = first_row(part + 1);
    for (std::int64_t row = first_row(part); row < last_row; ++row) {
      const std::int64_t end = bounds[row + 1];
      for (std::int64_t at = bounds[row]; at < end; ++at) {
        const Index slot = next[columns[at]]++;
        rows[slot] = static_cast<Index>(row);
        moved[slot] = values[at];
      }
    }
  });
}

Tensor transpose(const Tensor& tensor, const Format& format) {
  const std::int64_t rows = tensor.pattern()->levels[0].extent;
  Level from = tensor.pattern()->levels[1];
  const bool narrow = has_narrow_indices(from) && rows <= kMaxInt32;
  const DType index = narrow ? DType::Int32 : DType::Int64;
  from.bounds = convert_indices(from.bounds, index);
  from.coordinates = convert_indices(from.coordinates, index);
  const Level to{rows, from.positions, allocate_indices(from.extent + 1, index),
                 allocate_indices(from.positions, index)};
  const Buffer moved = Buffer::allocate(from.positions, size_of(tensor.dtype()));
  visit_item(size_of(tensor.dtype()), [&]<class Item>(Item) {
    visit_indices(from.bounds, [&]<class Index>(std::span<Index>) {
      transpose_entries<Index>(from, tensor.values().as<Item>().data(), to,
                               moved.as<Item>().data());
    });
  });
  const Level top{from.extent, from.extent, {}, {}};
  return {std::make_shared<Pattern>(Pattern{tensor.shape(), format, {top, to}, {}}), moved,
          tensor.fill()};
}

}  // namespace

Tensor convert(const Tensor& tensor, const Format& format) {
  if (tensor.format() == format && (!tensor.is_dense() || is_contiguous(*tensor.pattern()))) {
    return tensor;
  }
  if (tensor.is_dense() && format.is_dense()) {
    return dense_copy(tensor, format);
  }
  if (tensor.format().is_blocked() && is_dense_over_compressed(format)) {
    return convert(blocks_to_rows(tensor), format);
  }
  if (is_dense_over_compressed(tensor.format()) && is_dense_over_compressed(format)) {
    return transpose(tensor, format);
  }
  return pack(unpack(tensor), format, tensor.fill());
}

Tensor with_index_dtypes(const Tensor& tensor, std::span<const DType> bounds,
                         std::span<const DType> coordinates) {
  auto pattern = std::make_shared<Pattern>(*tensor.pattern());
  for (std::size_t depth = 0; depth < pattern->levels.size(); ++depth) {
    if (pattern->format.levels[depth].kind == LevelKind::Compressed) {
      Level& level = pattern->levels[depth];
      level.bounds = convert_indices(level.bounds, bounds[depth]);
      level.coordinates = convert_indices(level.coordinates, coordinates[depth]);
    }
  }
  return {pattern, tensor.values(), tensor.fill()};
}

}  // namespace fibril
