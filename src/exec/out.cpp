#include "exec/out.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "tensor/dense.hpp"

namespace fibril::exec {
namespace {

bool same_indices(const IndexArray& a, const IndexArray& b) {
  bool same = a.size() == b.size();
  for (std::int64_t at = 0; same && a.buffer.data() != b.buffer.data() && at < a.size(); ++at) {
    same = a[at] == b[at];
  }
  return same;
}

bool same_pattern(const Pattern& a, const Pattern& b) {
  return std::ranges::equal(a.levels, b.levels, [](const Level& first, const Level& second) {
    return same_indices(first.bounds, second.bounds) &&
           same_indices(first.coordinates, second.coordinates);
  });
}

}  // namespace

void check_out(const Tensor& out, std::string_view name, const Shape& shape, DType dtype) {
  if (out.shape() != shape) {
    fail(ErrorKind::Value, "{} is {}, and out is {}", name, describe_shape(shape),
         describe_shape(out.shape()));
  }
  if (kind_of(out.dtype()) < kind_of(dtype)) {
    fail(ErrorKind::Type, "{} is {}, which out cannot hold as {}; {}", name, name_of(dtype),
         name_of(out.dtype()),
         is_complex(dtype) ? "pass a complex out, or take the real part with real() in a program"
                           : "cast it in the program");
  }
  for (int mode = 0; out.is_dense() && mode < out.rank(); ++mode) {
    if (out.pattern()->strides[mode] == 0 && shape[mode] > 1 && out.nnz() > 0) {
      fail(ErrorKind::Value, "out is broadcast along mode {}, so its entries share memory", mode);
    }
  }
}

void copy_to_out(const Tensor& result, const Tensor& out, std::string_view name) {
  if (result.values().data() == out.values().data() && result.pattern() == out.pattern()) {
    return;
  }
  if (out.is_dense()) {
    copy_dense((result.is_dense() ? result : result.to_dense()).as_type(out.dtype()), out);
    return;
  }
  const Tensor converted = result.as_format(out.format()).as_type(out.dtype());
  if (!same_pattern(*converted.pattern(), *out.pattern()) ||
      !converted.fill().same_value(out.fill())) {
    fail(ErrorKind::Value,
         "a sparse out must have the same stored entries and fill as {}; leave out out, "
         "or pass a dense array",
         name);
  }
  std::copy_n(converted.values().data(), out.nnz() * size_of(out.dtype()), out.values().data());
}

}  // namespace fibril::exec
