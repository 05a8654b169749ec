#include "levels/compressed.hpp"

#include <algorithm>

#include "base/pages.hpp"
#include "levels/indices.hpp"

namespace fibril::levels {
namespace compressed {
namespace {

/// Returns how many coordinates it stores.
template <class Bound, class Key, class Stored>
std::int64_t compress(std::span<std::int64_t> positions, std::span<Bound> bound, const Key* key,
                      Stored* stored) {
  std::int64_t count = 0;
  std::int64_t previous_parent = -1;
  for (std::size_t at = 0; at < positions.size(); ++at) {
    const std::int64_t parent = positions[at];
    if (parent != previous_parent || key[at] != key[at - 1]) {
      stored[count++] = static_cast<Stored>(key[at]);
      bound[parent + 1] = static_cast<Bound>(count);
    }
    previous_parent = parent;
    positions[at] = count - 1;
  }
  for (std::size_t fiber = 1; fiber < bound.size(); ++fiber) {
    bound[fiber] = std::max(bound[fiber], bound[fiber - 1]);  // empty fibers
  }
  return count;
}

Level pack(std::span<std::int64_t> positions, std::int64_t fibers, const IndexArray& keys,
           std::int64_t extent) {
  const IndexArray bounds = zeroed_indices(fibers + 1, index_dtype_for(std::ssize(positions)));
  const IndexArray all = allocate_indices(std::ssize(positions), index_dtype_for(extent));
  const std::int64_t count = visit_indices(bounds, [&](auto bound) {
    return visit_indices(keys, [&](auto key) {
      return visit_indices(
          all, [&](auto stored) { return compress(positions, bound, key.data(), stored.data()); });
    });
  });
  return {extent, count, bounds, {truncate(all.buffer, count * size_of(all.dtype)), all.dtype}};
}

std::int64_t seek(const Level& level, std::int64_t parent, std::int64_t coordinate) {
  return visit_indices(level.coordinates, [&](auto stored) -> std::int64_t {
    const auto* all = stored.data();
    return std::lower_bound(all + level.bounds[parent], all + level.bounds[parent + 1],
                            coordinate) -
           all;
  });
}

Fiber fiber(const Reader& level, const Value& present) {
  return {read_if(level.bounds, level.parent, present),
          read_if(level.bounds, level.parent + 1, present)};
}

}  // namespace
}  // namespace compressed

extern constexpr Type kCompressed{
    .kind = LevelKind::Compressed,
    .is_list = true,
    .pack = compressed::pack,
    .seek = compressed::seek,
    .entry = [](const Level& level, std::int64_t,
                std::int64_t slot) { return Entry{level.coordinates[slot], slot}; },
    .count_before = [](const Level& level, std::int64_t parent,
                       std::int64_t) { return level.bounds[parent]; },
    .fiber = compressed::fiber,
    .coordinate = [](const Reader& level, const Value& slot,
                     const Value& exists) { return read_if(level.coordinates, slot, exists); },
    .position = [](const Reader&, const Value& slot, const Value&) { return slot; },
};

Value has_misplaced(const Reader& level, const Value& first, int lanes, const Value& left,
                    bool reads_spare_lanes) {
  const bool is_narrow = level.coordinates.element == DType::Int32;
  const ir::Type type{is_narrow ? DType::UInt32 : DType::UInt64, lanes};  // negative ones are large
  const Value ramp = level.builder->ramp({DType::Int32, lanes});
  const auto is_real = [&](int ahead) { return ramp + ahead < convert(left, DType::Int32); };
  const auto read = [&](int ahead) {
    return load_input(level.coordinates.address(first + ahead), type,
                      reads_spare_lanes ? true : is_real(ahead));
  };
  const Value extent = broadcast(
      convert(is_narrow ? min(level.extent, kMaxInt32 + 1) : level.extent, type.element), lanes);
  const Value limit = select(is_real(1), min(read(1), extent), extent);
  return differ(bitcast(read(0) >= limit, ir::kInt64), 0);
}

void Appender::append(const Value& coordinate) const {
  if (writes) {
    coordinates.set(size(), coordinate);
  }
  entries.add(1);
}

void Appender::set_length(const Value& parent, const Value& length) const {
  if (writes) {
    bounds.set(parent, length);
  }
}

}  // namespace fibril::levels
