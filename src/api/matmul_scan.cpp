#include "fibril/matmul_scan.hpp"

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "cpu/runtime/out.hpp"
#include "lang/types.hpp"
#include "scan/matmul_scan.hpp"
#include "tensor/dense.hpp"

namespace fibril {
namespace {

constexpr std::string_view kResultName = "matmul_scan: the result";

void check_arguments(const Tensor& x, std::int64_t radix) {
  if (radix < 2) {
    fail(ErrorKind::Value, "matmul_scan: the radix is {}; it must be at least 2", radix);
  }
  if (x.rank() != 1) {
    fail(ErrorKind::Value,
         "matmul_scan: x must be a vector, not {}; use cumsum to scan along an axis",
         x.rank() == 0 ? "a scalar" : describe_shape(x.shape()));
  }
}

std::int64_t stride_of(const Tensor& vector) {
  return vector.pattern()->strides[0];
}

/// A dense vector of `dtype` with the values of `x`, to scan in place: `out`, if that can be.
Tensor working_copy(const Tensor& x, DType dtype, const std::optional<Tensor>& out) {
  const Tensor source = (x.is_dense() ? x : x.to_dense()).as_type(dtype);
  if (out && out->is_dense() && out->dtype() == dtype) {
    if (source.values().data() != out->values().data() || stride_of(source) != stride_of(*out)) {
      copy_dense(may_overlap(source, *out) ? source.clone() : source, *out);
    }
    return *out;
  }
  const bool is_new = !x.is_dense() || x.dtype() != dtype;
  return (is_new ? source : dense_copy(source, source.format())).with_fill(0);
}

}  // namespace

std::int64_t MatMulScanCost::depth_bound() const {
  std::int64_t bound = 0;
  for (std::int64_t rest = length; radix > 1 && rest >= radix; rest /= radix) {
    bound += 2;
  }
  return bound;
}

std::int64_t MatMulScanCost::matmuls() const {
  std::int64_t total = 0;
  for (const Round& round : rounds) {
    total += round.matmuls;
  }
  return total;
}

std::int64_t MatMulScanCost::additions() const {
  std::int64_t total = 0;
  for (const Round& round : rounds) {
    total += round.additions;
  }
  return total;
}

double MatMulScanCost::time(double latency, std::int64_t units, bool streamed) const {
  if (!(latency >= 0)) {
    fail(ErrorKind::Value, "matmul_scan: the latency is {}; it must be at least 0", latency);
  }
  if (units < 1) {
    fail(ErrorKind::Value, "matmul_scan: there are {} units; there must be at least 1", units);
  }
  const double square = static_cast<double>(radix) * static_cast<double>(radix);
  double total = 0;
  for (const Round& round : rounds) {
    const auto share = static_cast<double>(ceil_divide(round.matmuls, units));
    total += share * square + (streamed ? latency : share * latency);
  }
  return total;
}

MatMulScanResult matmul_scan(const Tensor& x, const MatMulScanOptions& options) {
  check_arguments(x, options.radix);
  const bool out_names_type = options.out && is_integer(options.out->dtype()) &&
                              size_of(options.out->dtype()) > 1 && !is_inexact(x.dtype());
  const DType dtype = out_names_type ? options.out->dtype() : lang::accumulator_for(x.dtype());
  if (options.out) {
    cpu::check_out(*options.out, kResultName, x.shape(), dtype);
  }
  const Tensor sums = working_copy(x, dtype, options.out);
  MatMulScanCost cost =
      scan::matmul::scan_in_place({dtype, sums.values().data(), sums.shape()[0], stride_of(sums)},
                                  options.radix, options.decompose);
  if (options.out) {
    cpu::copy_to_out(sums, *options.out, kResultName);
  }
  return {options.out.value_or(sums), std::move(cost)};
}

}  // namespace fibril
