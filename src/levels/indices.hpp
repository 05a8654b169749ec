#pragma once

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "fibril/tensor.hpp"

namespace fibril {

/// The narrowest index type that holds `largest`.
constexpr DType index_dtype_for(std::int64_t largest) {
  return largest <= kMaxInt32 ? DType::Int32 : DType::Int64;
}

inline IndexArray allocate_indices(std::int64_t count, DType dtype) {
  return {Buffer::allocate(count, size_of(dtype)), dtype};
}

inline IndexArray zeroed_indices(std::int64_t count, DType dtype) {
  return {Buffer::zeroed(count, size_of(dtype)), dtype};
}

/// Calls `body` with the int32 or int64 span of `array`.
template <class Body>
decltype(auto) visit_indices(const IndexArray& array, const Body& body) {
  if (array.dtype == DType::Int32) {
    return body(array.buffer.as<std::int32_t>());
  }
  ensure(array.dtype == DType::Int64, "an index array of a narrow type");
  return body(array.buffer.as<std::int64_t>());
}

}  // namespace fibril
