// Linear recurrences and their gradients.

#include <fmt/format.h>

#include "api/scan_operands.hpp"
#include "base/fail.hpp"
#include "base/half.hpp"
#include "base/text.hpp"
#include "fibril/kernel.hpp"
#include "fibril/scan.hpp"
#include "scan/state_space.hpp"
#include "tensor/dense.hpp"

namespace fibril::scan {
namespace {

Algebra linear_algebra(DType dtype) {
  return {Rule::Linear, Op::Add, is_half(dtype) ? DType::Float32 : dtype};
}

Shape without(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// The initial state, as one step of `shape`. It may keep the axis, as a slice of a result does.
Tensor initial_step(std::string_view caller, const Tensor& initial, Shape shape, int axis) {
  if (initial.rank() < std::ssize(shape)) {
    return insert_mode(api::conform(caller, "initial", initial, without(shape, axis)), axis, 1);
  }
  shape[axis] = 1;
  return api::conform(caller, "initial", initial, shape);
}

/// g * conj(factor), summed to the shape of `out`, which broadcasts to theirs.
void multiply_into(const Tensor& g, const Tensor& factor, const Tensor& out) {
  std::vector<std::string> all;
  std::vector<std::string> summed;
  std::vector<std::string> kept;
  for (int mode = 0; mode < g.rank(); ++mode) {
    all.push_back(fmt::format("i{}", mode));
    const int own = mode - (g.rank() - out.rank());
    const bool is_kept = own >= 0 && out.shape()[own] == g.shape()[mode];
    if (own >= 0) {
      kept.push_back(is_kept ? all.back() : fmt::format("one{}:1", mode));
    }
    if (!is_kept) {
      summed.push_back(all.back() + ", ");
    }
  }
  const std::string product = fmt::format("g({0}) * conj(f({0}))", join(all, ","));
  const std::string program =
      fmt::format("d({}) = {}", join(kept, ","),
                  summed.empty() ? product : fmt::format("sum({}{})", join(summed, ""), product));
  constexpr std::array<std::string_view, 2> kNames{"g", "f"};
  cached_kernel(program, kNames)({{"g", g}, {"f", factor}}, out);
}

/// The gradient for `a`: that of each step, times the state before it.
Tensor gradient_of_factors(const Tensor& a, const Tensor& g, const Tensor& h, const Tensor& initial,
                           int axis) {
  const std::int64_t steps = g.shape()[axis];
  const int own_axis = axis - (g.rank() - a.rank());
  Tensor result = Tensor::uninitialized(g.dtype(), a.shape());
  const bool has_time = own_axis >= 0 && a.shape()[own_axis] == steps;
  const Tensor first =
      has_time ? slice(result, own_axis, 0, 1) : Tensor::uninitialized(g.dtype(), a.shape());
  multiply_into(slice(g, axis, 0, 1), initial, first);
  multiply_into(slice(g, axis, 1, steps), slice(h, axis, 0, steps - 1),
                has_time ? slice(result, own_axis, 1, steps) : result);
  if (has_time) {
    return result;
  }
  const Shape flat{result.nnz()};
  const Tensor all = Tensor::view(g.dtype(), flat, result.values());
  constexpr std::array<std::string_view, 2> kNames{"x", "y"};
  cached_kernel("z(i) = x(i) + y(i)", kNames)(
      {{"x", all}, {"y", Tensor::view(g.dtype(), flat, first.values())}}, all);
  return result;
}

}  // namespace

Tensor linear(const Tensor& a, const Tensor& b, const LinearOptions& options) {
  const std::optional<Shape> shape = broadcast_shapes(a.shape(), b.shape());
  if (!shape) {
    fail(ErrorKind::Value, "linear: a is {} and b is {}, which do not broadcast",
         describe_shape(a.shape()), describe_shape(b.shape()));
  }
  const int axis = api::checked_axis("linear", options.axis, *shape);
  const DType common = api::common_type({&a, &b, pointer_to(options.initial)});
  const DType dtype = common == DType::Bool ? DType::Int64 : common;
  const Tensor links = api::conform("linear", "a", a, *shape);
  const std::optional<Tensor> initial =
      options.initial ? std::optional(initial_step("linear", *options.initial, *shape, axis))
                      : std::nullopt;
  return api::run_scan({.algebra = linear_algebra(dtype), .axis = axis},
                       {api::conform("linear", "b", b, *shape), &links, pointer_to(initial)}, dtype,
                       pointer_to(options.out));
}

LinearGradients linear_backward(const Tensor& a, const Tensor& h, const Tensor& grad,
                                std::optional<int> given_axis,
                                const std::optional<Tensor>& initial) {
  constexpr std::string_view kCaller = "linear_backward";
  const Shape& shape = h.shape();
  const int axis = api::checked_axis(kCaller, given_axis, shape);
  const DType dtype = linear_algebra(api::common_type({&a, &h, &grad})).dtype;
  if (!is_inexact(dtype)) {
    fail(ErrorKind::Type, "linear_backward: {} has no gradient", name_of(dtype));
  }
  if (initial && is_complex(initial->dtype()) && !is_complex(dtype)) {
    fail(ErrorKind::Type, "linear_backward: initial is complex, and must be real since h is");
  }
  const Scalar zero = Scalar(0).cast(dtype);
  const Tensor links = api::conform(kCaller, "a", a, shape);
  const Tensor terms = api::conform(kCaller, "grad", grad, shape);
  const Tensor start = initial_step(kCaller, initial.value_or(Tensor::full({}, zero)), shape, axis);
  const Tensor g = Tensor::uninitialized(dtype, shape);
  const Tensor for_initial = Tensor::full(initial ? initial->shape() : without(shape, axis), zero);
  const std::int64_t last = shape[axis] - 1;
  if (h.nnz() == 0) {
    return {Tensor::full(a.shape(), zero), g, for_initial};
  }
  // g[t] = grad[t] + conj(a[t+1]) * g[t+1], from the last step back.
  const Tensor end = slice(terms, axis, last, last + 1);
  const Tensor later = slice(links, axis, 1, last + 1);
  const Tensor earlier = slice(g, axis, 0, last);
  copy_dense(end.as_type(dtype), slice(g, axis, last, last + 1));
  api::run_scan(
      {.algebra = linear_algebra(dtype), .axis = axis, .reverse = true, .conjugates_links = true},
      {slice(terms, axis, 0, last), &later, &end}, dtype, &earlier);
  const int own_axis = axis - (h.rank() - 1 - for_initial.rank());
  multiply_into(slice(g, axis, 0, 1), slice(links, axis, 0, 1).as_type(dtype),
                for_initial.rank() < h.rank() && own_axis >= 0
                    ? insert_mode(for_initial, own_axis, 1)
                    : for_initial);
  return {gradient_of_factors(a, g, api::as_dense(h), start.as_type(dtype), axis), g, for_initial};
}

Tensor linear_matrix(const Tensor& a, const Tensor& b, const std::optional<Tensor>& initial) {
  constexpr std::string_view kCaller = "linear_matrix";
  if (b.rank() < 2 || a.rank() < 2 || a.shape().back() != b.shape().back() ||
      a.shape().end()[-2] != b.shape().back()) {
    fail(ErrorKind::Value,
         "linear_matrix: a is {} and b is {}; they must be (..., T, d, d) and (..., T, d)",
         describe_shape(a.shape()), describe_shape(b.shape()));
  }
  const DType common = api::common_type({&a, &b, pointer_to(initial)});
  if (is_complex(common)) {
    fail(ErrorKind::Type,
         "linear_matrix: the operands must be real; write a complex d x d matrix as a real one of "
         "2d x 2d");
  }
  const DType dtype = is_float(common) ? promote(common, DType::Float32) : DType::Float64;
  Shape square = b.shape();
  square.push_back(b.shape().back());
  const Shape step = without(b.shape(), b.rank() - 2);
  Tensor h = Tensor::uninitialized(dtype, b.shape());
  const Tensor start = api::conform(kCaller, "initial", initial.value_or(Tensor::number(0)), step);
  run_matrix_recurrence(api::conform(kCaller, "a", a.as_type(dtype).to_dense(), square),
                        b.as_type(dtype).to_dense(), start.as_type(dtype).to_dense(), h);
  return h;
}

}  // namespace fibril::scan
