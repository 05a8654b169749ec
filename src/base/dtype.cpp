#include "fibril/dtype.hpp"

#include <algorithm>
#include <string>

#include "base/fail.hpp"

namespace fibril {
namespace {

/// The first type of `kind` with at least `bytes` bytes, or else the widest.
DType narrowest(DTypeKind kind, std::size_t bytes) {
  DType found = DType::Bool;
  for (const DTypeInfo& info : kDTypes) {
    if (info.kind == kind) {
      found = info.dtype;
      if (info.bytes >= bytes) {
        break;
      }
    }
  }
  return found;
}

/// The width of the float, or of each part of the complex number, that holds `dtype`.
std::size_t float_bytes_for(DType dtype) {
  return is_integer(dtype) ? 2 * size_of(dtype) : size_of(real_part_of(dtype));
}

}  // namespace

DType parse_dtype(std::string_view name) {
  std::string known;
  for (const DTypeInfo& info : kDTypes) {
    if (info.name == name) {
      return info.dtype;
    }
    known += known.empty() ? "" : ", ";
    known += info.name;
  }
  fail(ErrorKind::Type, "unknown dtype '{}'; use one of {}", name, known);
}

DType promote(DType a, DType b) {
  if (kind_of(a) > kind_of(b)) {
    std::swap(a, b);
  }
  if (a == b || a == DType::Bool) {
    return b;
  }
  if (kind_of(a) == kind_of(b)) {
    if (size_of(a) == size_of(b)) {
      return DType::Float32;  // float16 with bfloat16
    }
    return size_of(a) > size_of(b) ? a : b;
  }
  if (kind_of(b) == DTypeKind::Signed) {
    const std::size_t bytes = std::max(2 * size_of(a), size_of(b));
    return bytes > 8 ? DType::Float64 : narrowest(DTypeKind::Signed, bytes);
  }
  if (float_bytes_for(a) <= float_bytes_for(b)) {
    return b;
  }
  return narrowest(kind_of(b), float_bytes_for(a) * (is_complex(b) ? 2 : 1));
}

}  // namespace fibril
