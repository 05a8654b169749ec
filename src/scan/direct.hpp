// Scans of arrays in memory.

#pragma once

#include <span>

#include "scan/driver.hpp"

namespace fibril::scan {

/// An array of the request's shape. One without strides is absent.
struct Array {
  std::byte* data = nullptr;
  DType dtype = DType::Bool;
  std::span<const std::int64_t> strides;
};

struct Request {
  Algebra algebra;
  std::span<const std::int64_t> shape;
  int axis = 0;
  Array terms;
  Array links;  ///< the factors of a linear scan; for a segmented one, true where a segment starts
  Array initial;  ///< its stride along the axis is not used
  Array out;      ///< may be the terms or the links themselves, and overlaps nothing else
  bool exclusive = false;
  bool reverse = false;
  bool conjugates_links = false;
};

void run(const Request& request, const VectorUnit& unit = vector_unit(), const Limits& limits = {});

}  // namespace fibril::scan
