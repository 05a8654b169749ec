// MatMulScan, from Zouzias and McColl's scan for the tensor core unit model.

#pragma once

#include <cstddef>
#include <cstdint>

#include "fibril/matmul_scan.hpp"

namespace fibril::scan::matmul {

/// Items in memory, of a type that sums are done in.
struct Vector {
  DType dtype;
  std::byte* data;
  std::int64_t length;
  std::int64_t stride = 1;  ///< in items
};

/// Replaces each item by the sum of those up to it, and counts the work. `radix` is at least 2.
MatMulScanCost scan_in_place(const Vector& vector, std::int64_t radix, bool decompose);

}  // namespace fibril::scan::matmul
