// Running sums, products and extremes.

#include "fibril/scan.hpp"

#include "api/scan_operands.hpp"
#include "base/fail.hpp"
#include "base/half.hpp"
#include "cpu/runtime/out.hpp"
#include "lang/types.hpp"
#include "tensor/dense.hpp"

namespace fibril::scan {
namespace {

Tensor starts_of(std::string_view caller, const Tensor& segments, const Shape& shape, int axis) {
  if (segments.dtype() != DType::Bool) {
    fail(ErrorKind::Type, "{}: segments is {}; it must be bool, and true where a segment starts",
         caller, name_of(segments.dtype()));
  }
  Tensor starts = api::as_dense(segments);
  if (segments.rank() == 1 && segments.shape()[0] != shape[axis]) {
    fail(ErrorKind::Value, "{}: segments has {} items, and axis {} of {} has {}", caller,
         segments.shape()[0], axis, describe_shape(shape), shape[axis]);
  }
  for (int mode = axis + 1; segments.rank() == 1 && mode < std::ssize(shape); ++mode) {
    starts = insert_mode(starts, starts.rank(), 1);
  }
  return api::conform(caller, "segments", starts, shape);
}

/// Going back, a segment begins just before a start. So the flags are read one step on, and the
/// last step, which has none, becomes the state that the others begin with.
Tensor reverse_segments(Request request, const Tensor& x, const Tensor& starts, DType dtype,
                        const Tensor* out) {
  const int axis = request.axis;
  const std::int64_t last = x.shape()[axis] - 1;
  if (out != nullptr) {
    cpu::check_out(*out, "the result", x.shape(), dtype);
  }
  const bool is_direct =
      out != nullptr && out->is_dense() && !may_overlap(*out, x) && !may_overlap(*out, starts);
  Tensor result =
      is_direct ? *out : Tensor::uninitialized(out != nullptr ? out->dtype() : dtype, x.shape());
  const Tensor end = slice(x, axis, last, last + 1);
  const Tensor links = slice(starts, axis, 1, last + 1);
  const std::array parts{slice(result, axis, 0, last), slice(result, axis, last, last + 1)};
  api::run_scan(request, {slice(x, axis, 0, last), &links, &end}, dtype, parts.data());
  request.algebra.rule = Rule::Plain;
  api::run_scan(request, {end}, dtype, &parts[1]);
  if (out == nullptr || is_direct) {
    return result;
  }
  cpu::copy_to_out(result, *out, "the result");
  return *out;
}

/// An integer `out` names the type of an integer result, as `dtype` does.
DType result_type(std::string_view caller, Op op, DType input, const Options& options) {
  if (const std::optional<DType> named = options.dtype) {
    if (kind_of(*named) < kind_of(input) && !(is_integer(*named) && is_integer(input))) {
      fail(ErrorKind::Type, "{}: x is {}, which dtype {} cannot hold; {} first", caller,
           name_of(input), name_of(*named), is_complex(input) ? "take x.real" : "convert x");
    }
    return *named;
  }
  if (op == Op::Min || op == Op::Max) {
    return input;
  }
  return options.out && is_integer(options.out->dtype()) && !is_inexact(input)
             ? options.out->dtype()
             : lang::accumulator_for(input);
}

Tensor running(std::string_view caller, Op op, const Tensor& input, const Options& options) {
  if (!input.is_dense()) {
    return running(caller, op, input.to_dense(), options);
  }
  const bool is_extreme = op == Op::Min || op == Op::Max;
  if (is_extreme && is_complex(options.dtype.value_or(input.dtype()))) {
    fail(ErrorKind::Type, "{}: complex numbers have no order", caller);
  }
  const DType dtype = result_type(caller, op, input.dtype(), options);
  const Tensor* out = pointer_to(options.out);
  DType working = is_half(dtype) && !is_extreme ? DType::Float32 : dtype;
  // As in NumPy, a wider out widens the arithmetic too.
  if (out != nullptr && !is_extreme && !options.dtype &&
      promote(working, out->dtype()) == out->dtype()) {
    working = out->dtype();
  }
  const Request request{.algebra = {options.segments ? Rule::Segmented : Rule::Plain,
                                    working == DType::Bool ? lang::logical_form(op) : op, working},
                        .axis = api::checked_axis(caller, options.axis, input.shape()),
                        .exclusive = options.exclusive,
                        .reverse = options.reverse};
  if (!options.segments) {
    return api::run_scan(request, {input}, dtype, out);
  }
  const Tensor starts = starts_of(caller, *options.segments, input.shape(), request.axis);
  return options.reverse && input.nnz() > 0 ? reverse_segments(request, input, starts, dtype, out)
                                            : api::run_scan(request, {input, &starts}, dtype, out);
}

}  // namespace

Tensor cumsum(const Tensor& x, const Options& options) {
  return running("cumsum", Op::Add, x, options);
}

Tensor cumprod(const Tensor& x, const Options& options) {
  return running("cumprod", Op::Multiply, x, options);
}

Tensor cummax(const Tensor& x, const Options& options) {
  return running("cummax", Op::Max, x, options);
}

Tensor cummin(const Tensor& x, const Options& options) {
  return running("cummin", Op::Min, x, options);
}

}  // namespace fibril::scan
