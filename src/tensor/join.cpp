// Concatenation of compressed matrices, which keeps the order of their entries.

#include <algorithm>

#include "base/thread_pool.hpp"
#include "fibril/selection.hpp"
#include "tensor/arrays.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// Entries whose copying is worth waking a thread.
constexpr std::int64_t kJoinGrain = 1 << 15;

/// One matrix, with the indices in the result's type.
template <class Index, class Item>
struct JoinedPart {
  const Index* bounds;
  const Index* coordinates;
  const Item* items;
  std::int64_t first;  ///< along the joined mode
  std::int64_t fibers;
};

template <class Index, class Item>
class Joiner {
 public:
  using Part = JoinedPart<Index, Item>;

  Joiner(const Level& level, const Buffer& values)
      : bounds_(level.bounds.buffer.as<Index>()),
        coordinates_(level.coordinates.buffer.as<Index>().data()),
        items_(values.as<Item>().data()),
        grain_(std::ssize(bounds_) / (level.positions / kJoinGrain + 1) + 1) {
    bounds_[0] = 0;
  }

  void stack_fibers(std::span<const Part> parts) const {
    for (const Part& part : parts) {
      const Index start = bounds_[part.first];
      parallel_ranges(part.fibers, grain_, [&](std::int64_t begin, std::int64_t end) {
        std::transform(part.bounds + begin + 1, part.bounds + end + 1,
                       &bounds_[part.first + begin + 1], [&](Index at) { return start + at; });
        const Index first = part.bounds[begin];
        const Index count = part.bounds[end] - first;
        std::copy_n(part.coordinates + first, count, coordinates_ + start + first);
        std::copy_n(part.items + first, count, items_ + start + first);
      });
    }
  }

  void lengthen_fibers(std::span<const Part> parts) const {
    parallel_ranges(parts[0].fibers, grain_, [&](std::int64_t begin, std::int64_t end) {
      Index next = 0;
      for (const Part& part : parts) {
        next += part.bounds[begin];
      }
      for (std::int64_t fiber = begin; fiber < end; ++fiber) {
        for (const Part& part : parts) {
          const auto shift = static_cast<Index>(part.first);
          for (Index at = part.bounds[fiber], last = part.bounds[fiber + 1]; at < last; ++at) {
            coordinates_[next] = part.coordinates[at] + shift;
            items_[next++] = part.items[at];
          }
        }
        bounds_[fiber + 1] = next;
      }
    });
  }

 private:
  std::span<Index> bounds_;
  Index* coordinates_;
  Item* items_;
  std::int64_t grain_;
};

template <class Index, class Item>
void fill_joined(std::span<const Tensor> parts, int mode, const Tensor& result) {
  std::vector<IndexArray> converted;
  const auto indices_of = [&](const IndexArray& array) {
    return converted.emplace_back(convert_indices(array, dtype_of<Index>()))
        .buffer.template as<Index>()
        .data();
  };
  std::vector<JoinedPart<Index, Item>> own;
  own.reserve(parts.size());
  for (std::int64_t first = 0; const Tensor& part : parts) {
    const std::vector<Level>& levels = part.pattern()->levels;
    own.push_back({indices_of(levels[1].bounds), indices_of(levels[1].coordinates),
                   part.values().as<Item>().data(), first, levels[0].extent});
    first += part.shape()[mode];
  }
  const Joiner<Index, Item> joiner(result.pattern()->levels[1], result.values());
  if (mode == result.format().levels[0].mode) {
    joiner.stack_fibers(own);
  } else {
    joiner.lengthen_fibers(own);
  }
}

}  // namespace

Tensor join_matrices(std::span<const Tensor> parts, int mode) {
  const auto is_like_first = [&](const Tensor& part) {
    return is_dense_over_compressed(part.format()) && part.format() == parts[0].format() &&
           part.dtype() == parts[0].dtype() && part.fill().same_value(parts[0].fill()) &&
           part.shape()[1 - mode] == parts[0].shape()[1 - mode];
  };
  if (parts.empty() || (mode != 0 && mode != 1) || !std::ranges::all_of(parts, is_like_first)) {
    fail(ErrorKind::Value,
         "only CSR or CSC matrices that agree in format, type, fill and other size are joined");
  }
  Shape shape = parts[0].shape();
  std::int64_t entries = parts[0].nnz();
  for (const Tensor& part : parts.subspan(1)) {
    if (part.shape()[mode] > kMaxInt64 - shape[mode]) {
      fail(ErrorKind::Value, "the joined axis would be longer than 2^63");
    }
    shape[mode] += part.shape()[mode];
    entries += part.nnz();
  }
  const Format& format = parts[0].format();
  const std::int64_t fibers = shape[format.levels[0].mode];
  const std::int64_t extent = shape[format.levels[1].mode];
  const DType index = index_dtype_for(std::max(entries, extent));
  const Level level{extent, entries, allocate_indices(fibers + 1, index),
                    allocate_indices(entries, index)};
  Tensor result(std::make_shared<Pattern>(Pattern{shape, format, {{fibers, fibers}, level}}),
                Buffer::allocate(entries, size_of(parts[0].dtype())), parts[0].fill());
  visit_indices(level.bounds, [&]<class Index>(std::span<Index>) {
    visit_item(size_of(result.dtype()),
               [&]<class Item>(Item) { fill_joined<Index, Item>(parts, mode, result); });
  });
  return result;
}

}  // namespace fibril
