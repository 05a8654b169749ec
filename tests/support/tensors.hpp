#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "fibril/tensor.hpp"
#include "fibril/threads.hpp"

namespace fibril::testing {

template <class T>
Buffer buffer_of(const std::vector<T>& items) {
  return Buffer::copy_of(items.data(), items.size() * sizeof(T));
}

inline IndexArray indices_of(const std::vector<std::int64_t>& items, DType dtype = DType::Int32) {
  if (dtype == DType::Int64) {
    return {buffer_of(items), dtype};
  }
  return {buffer_of(std::vector<std::int32_t>(items.begin(), items.end())), dtype};
}

/// Every entry, stored or not, in row-major order.
inline std::vector<double> dense_values(const Tensor& tensor) {
  const Tensor dense = tensor.as_type(DType::Float64).to_dense();
  const std::span<double> values = dense.values().as<double>().first(dense.nnz());
  return {values.begin(), values.end()};
}

/// Whether two tensors have the same shape, type and stored entries, bit for bit.
inline ::testing::AssertionResult same_entries(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype() || a.nnz() != b.nnz()) {
    return ::testing::AssertionFailure()
           << describe_shape(a.shape()) << ' ' << name_of(a.dtype()) << " with " << a.nnz()
           << " entries, against " << describe_shape(b.shape()) << ' ' << name_of(b.dtype())
           << " with " << b.nnz();
  }
  const Entries left = a.to_entries();
  const Entries right = b.as_format(a.format()).to_entries();
  const std::size_t item = size_of(a.dtype());
  for (std::int64_t at = 0; at < left.count; ++at) {
    bool same = std::ranges::equal(std::span(left.values.data() + at * item, item),
                                   std::span(right.values.data() + at * item, item));
    for (int mode = 0; mode < a.rank(); ++mode) {
      same = same && left.coordinates[mode][at] == right.coordinates[mode][at];
    }
    if (!same) {
      return ::testing::AssertionFailure() << "entry " << at << " differs";
    }
  }
  return ::testing::AssertionSuccess();
}

/// Sets the thread count for a scope.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count) { set_num_threads(count); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads() { set_num_threads(previous_); }

 private:
  int previous_ = num_threads();
};

}  // namespace fibril::testing
