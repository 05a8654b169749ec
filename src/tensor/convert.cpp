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

bool has_narrow_indices(const Level& level) {
  return level.bounds.dtype == DType::Int32 && level.coordinates.dtype == DType::Int32;
}

/// A counting sort between CSR and CSC. Each part of the rows has its own counters.
/// `move` takes the `block` values under one position to another.
template <class Index, class Move>
void transpose_entries(const Level& from, const Level& to, std::int64_t block, Move move) {
  const std::span<const Index> bounds = from.bounds.buffer.as<const Index>();
  const Index* columns = from.coordinates.buffer.as<Index>().data();
  const int parts = static_cast<int>(std::clamp<std::int64_t>(
      from.positions * block / std::max(kTransposeGrain, 2 * from.extent), 1, num_threads()));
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
        move(at, slot);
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
  const std::size_t item_bytes = size_of(tensor.dtype());
  const Buffer moved = Buffer::allocate(tensor.nnz(), item_bytes);
  const std::int64_t block = tensor.nnz() / from.positions;
  const auto sort = [&](const auto& move) {
    narrow ? transpose_entries<std::int32_t>(from, to, block, move)
           : transpose_entries<std::int64_t>(from, to, block, move);
  };
  if (block > 1) {
    sort([&, bytes = block * item_bytes](std::int64_t at, std::int64_t slot) {
      std::copy_n(tensor.values().data() + at * bytes, bytes, moved.data() + slot * bytes);
    });
  } else {
    visit_item(item_bytes, [&]<class Item>(Item) {
      sort([source = tensor.values().as<Item>().data(), target = moved.as<Item>().data()](
               std::int64_t at, std::int64_t slot) { target[slot] = source[at]; });
    });
  }
  auto pattern =
      std::make_shared<Pattern>(Pattern{tensor.shape(), format, tensor.pattern()->levels});
  pattern->levels[0] = {from.extent, from.extent};
  pattern->levels[1] = to;
  return {pattern, moved, tensor.fill()};
}

}  // namespace

bool is_transpose(const Format& from, const Format& to) {
  const auto starts_as_matrix = [](const Format& format) {
    return format.depth() >= 2 && !format.is_blocked() &&
           format.levels[0].mode + format.levels[1].mode == 1 &&
           is_dense_over_compressed({{format.levels[0], format.levels[1]}});
  };
  return starts_as_matrix(from) && starts_as_matrix(to) &&
         std::equal(from.levels.begin() + 2, from.levels.end(), to.levels.begin() + 2,
                    to.levels.end(), [](const LevelFormat& a, const LevelFormat& b) {
                      return a == b && a.kind == LevelKind::Dense;
                    });
}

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
  if (tensor.nnz() > 0 && is_transpose(tensor.format(), format)) {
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
