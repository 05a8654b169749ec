#pragma once

// Checked requests, in the form that kernels take.

#include <cstdint>

namespace fibril::cuda {

struct ScanJob {
  const void* x;
  void* out;
  std::int64_t count;
  bool is_integer;
};

/// A stack of matrices. Strides count items.
template <class T>
struct Matrices {
  T* data;
  std::int64_t batch_stride;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

struct ProductJob {
  Matrices<const std::uint16_t> as;
  Matrices<const std::uint16_t> bs;
  Matrices<float> c;
  std::int64_t count;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  float alpha;
  float beta;
  bool is_bfloat16;
};

}  // namespace fibril::cuda
