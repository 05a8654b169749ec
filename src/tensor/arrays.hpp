#pragma once

#include <array>
#include <cstdint>

#include "levels/indices.hpp"

namespace fibril {

/// Refuses a caller's index array that is neither int32 nor int64.
inline void check_index_dtype(DType dtype) {
  if (dtype != DType::Int32 && dtype != DType::Int64) {
    fail(ErrorKind::Type, "indices must be int32 or int64, not {}", name_of(dtype));
  }
}

/// Calls `body` with a value of a plain type of `bytes` bytes, for code that only moves items.
template <class Body>
void visit_item(std::size_t bytes, const Body& body) {
  switch (bytes) {
    case 1: body(std::uint8_t{}); break;
    case 2: body(std::uint16_t{}); break;
    case 4: body(std::uint32_t{}); break;
    case 8: body(std::uint64_t{}); break;
    default: body(std::array<std::uint64_t, 2>{});
  }
}

/// `array` in another width. An array that has it comes back as it is.
IndexArray convert_indices(const IndexArray& array, DType dtype);

/// The items of `source` at `order`.
Buffer gather_items(const Buffer& source, std::size_t item_bytes,
                    std::span<const std::int64_t> order);

/// `count` copies of `value`.
Buffer filled_buffer(std::int64_t count, const Scalar& value);

/// Sets `count` items from `data` on to `value`.
void fill_items(std::byte* data, std::int64_t count, const Scalar& value);

/// `count` contiguous values of type `from`, cast to `to`.
Buffer cast_items(const Buffer& source, std::int64_t count, DType from, DType to);

}  // namespace fibril
