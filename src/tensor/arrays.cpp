#include "tensor/arrays.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/cpu.hpp"
#include "base/thread_pool.hpp"

namespace fibril {
namespace {

/// Items that are worth a thread's wake-up in a loop that only moves them.
constexpr std::int64_t kMoveGrain = 1 << 16;

template <class From, class To, class Convert>
FIBRIL_MULTIVERSION void convert_run(const From* source, To* target, std::int64_t count,
                                     Convert convert) {
  std::transform(source, source + count, target, convert);
}

template <class From, class To, class Convert>
void convert_items(const Buffer& source, const Buffer& target, Convert convert) {
  const std::span<To> items = target.as<To>();
  parallel_ranges(std::ssize(items), kMoveGrain, [&](std::int64_t begin, std::int64_t end) {
    convert_run(source.as<From>().data() + begin, items.data() + begin, end - begin, convert);
  });
}

/// A bfloat16 is the upper half of a float32.
bool try_cast_half(const Buffer& source, DType from, const Buffer& target, DType to) {
  using std::uint16_t;
  using std::uint32_t;
  if (from == DType::Float32 && to == DType::BFloat16) {
    convert_items<uint32_t, uint16_t>(source, target, [](uint32_t bits) {
      const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
      const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
      return static_cast<uint16_t>((is_nan ? (bits & 0x80000000) | 0x7fc00000 : rounded) >> 16);
    });
  } else if (from == DType::BFloat16 && to == DType::Float32) {
    convert_items<uint16_t, uint32_t>(source, target, [](uint32_t bits) { return bits << 16; });
  } else if (from == DType::Float16 && to == DType::Float32) {
    convert_items<uint16_t, uint32_t>(source, target, [](uint32_t bits) {
      // The difference is exact, and meets no subnormal float32.
      const uint32_t shifted = (bits & 0x7fff) << 13;
      const float subnormal = std::bit_cast<float>(shifted + 0x38800000) - 0x1p-14F;
      const uint32_t normal = shifted + ((bits & 0x7c00) == 0x7c00 ? 0x70000000 : 0x38000000);
      return (bits & 0x8000) << 16 |
             ((bits & 0x7c00) == 0 ? std::bit_cast<uint32_t>(subnormal) : normal);
    });
  } else {
    return false;
  }
  return true;
}

template <class From, class To>
bool try_cast(const Buffer& source, DType from, const Buffer& target, DType to) {
  if (from != dtype_of<From>() || to != dtype_of<To>()) {
    return false;
  }
  convert_items<From, To>(source, target, [](From value) { return static_cast<To>(+value); });
  return true;
}

}  // namespace

IndexArray convert_indices(const IndexArray& array, DType dtype) {
  return {cast_items(array.buffer, array.size(), array.dtype, dtype), dtype};
}

Buffer gather_items(const Buffer& source, std::size_t item_bytes,
                    std::span<const std::int64_t> order) {
  Buffer target = Buffer::allocate(std::ssize(order), item_bytes);
  visit_item(item_bytes, [&]<class Item>(Item) {
    const Item* from = source.as<Item>().data();
    Item* to = target.as<Item>().data();
    parallel_ranges(std::ssize(order), kMoveGrain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin; at < end; ++at) {
        to[at] = from[order[at]];
      }
    });
  });
  return target;
}

Buffer filled_buffer(std::int64_t count, const Scalar& value) {
  if (value.identical(Scalar(0).cast(value.dtype()))) {
    return Buffer::zeroed(count, size_of(value.dtype()));
  }
  Buffer buffer = Buffer::allocate(count, size_of(value.dtype()));
  fill_items(buffer.data(), count, value);
  return buffer;
}

void fill_items(std::byte* data, std::int64_t count, const Scalar& value) {
  visit_item(size_of(value.dtype()), [&]<class Item>(Item item) {
    value.store(&item);
    if (item == Item{} && count > 0) {
      std::memset(data, 0, count * sizeof(Item));
    } else {
      std::fill_n(reinterpret_cast<Item*>(data), count, item);
    }
  });
}

Buffer cast_items(const Buffer& source, std::int64_t count, DType from, DType to) {
  if (from == to) {
    return source;
  }
  Buffer target = Buffer::allocate(count, size_of(to));
  const bool done = try_cast_half(source, from, target, to) ||
                    try_cast<std::int8_t, std::int16_t>(source, from, target, to) ||
                    try_cast<std::uint8_t, std::int16_t>(source, from, target, to) ||
                    try_cast<std::int8_t, std::int32_t>(source, from, target, to) ||
                    try_cast<std::uint8_t, std::int32_t>(source, from, target, to) ||
                    try_cast<std::uint8_t, float>(source, from, target, to) ||
                    try_cast<double, float>(source, from, target, to) ||
                    try_cast<float, double>(source, from, target, to) ||
                    try_cast<std::int64_t, double>(source, from, target, to) ||
                    try_cast<std::int64_t, std::int32_t>(source, from, target, to) ||
                    try_cast<std::int32_t, std::int64_t>(source, from, target, to);
  for (std::int64_t at = 0; !done && at < count; ++at) {
    const Scalar value = Scalar::load(from, source.data() + at * size_of(from));
    value.cast(to).store(target.data() + at * size_of(to));
  }
  return target;
}

}  // namespace fibril
