#include "cpu/runtime/out.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "tensor/convert.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {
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

/// Refuses integers that would wrap in `dtype`. The values of `result` are contiguous.
void require_fit(const Tensor& result, DType dtype, std::string_view name) {
  if (!is_integer(dtype) || promote(result.dtype(), dtype) == dtype || result.nnz() == 0) {
    return;
  }
  const auto check = [&]<class Integer>(Integer) {
    const Tensor wide = result.as_type(dtype_of<Integer>());
    const auto [low, high] = std::ranges::minmax(wide.values().as<Integer>().first(wide.nnz()));
    for (const Scalar value : {low, high}) {
      if (!value.fits(dtype)) {
        fail(ErrorKind::Value,
             "{} holds {}, which does not fit in out's {}; pass a wider out, or cast it in the "
             "program",
             name, value.to_string(), name_of(dtype));
      }
    }
  };
  result.dtype() == DType::UInt64 ? check(std::uint64_t{}) : check(std::int64_t{});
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
    const Tensor dense = result.is_dense() ? result : result.to_dense();
    require_fit(dense, out.dtype(), name);
    copy_dense(dense.as_type(out.dtype()), out);
    return;
  }
  require_fit(result, out.dtype(), name);
  // The fill in a block or a diagonal may be an entry of `out`, or not.
  const bool keeps_all = result.nnz() == out.nnz();
  const Tensor converted =
      (keeps_all ? convert(result, out.format()) : result.as_format(out.format()))
          .as_type(out.dtype());
  if (!same_pattern(*converted.pattern(), *out.pattern()) ||
      !converted.fill().same_value(out.fill())) {
    fail(ErrorKind::Value,
         "a sparse out must have the same stored entries and fill as {}; leave out out, "
         "or pass a dense array",
         name);
  }
  std::copy_n(converted.values().data(), out.nnz() * size_of(out.dtype()), out.values().data());
}

}  // namespace fibril::cpu
