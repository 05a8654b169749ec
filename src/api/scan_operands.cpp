#include "api/scan_operands.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "cpu/runtime/out.hpp"
#include "lang/types.hpp"
#include "tensor/dense.hpp"

namespace fibril::api {
namespace {

scan::Array array_of(const Tensor* tensor) {
  return tensor == nullptr
             ? scan::Array()
             : scan::Array{tensor->values().data(), tensor->dtype(), tensor->pattern()->strides};
}

/// An item of `operand` is read before the same item of `out` is written, but not before the
/// others.
bool is_safe_beside(const Tensor& out, const Tensor* operand) {
  return operand == nullptr || !may_overlap(out, *operand) ||
         (out.values().data() == operand->values().data() &&
          size_of(out.dtype()) == size_of(operand->dtype()) &&
          out.pattern()->strides == operand->pattern()->strides);
}

}  // namespace

DType common_type(std::initializer_list<const Tensor*> operands) {
  lang::Type type{DType::Bool, true};
  for (const Tensor* operand : operands) {
    type = operand == nullptr ? type
                              : lang::promote_types(type, {operand->dtype(), operand->is_weak()});
  }
  return type.dtype;
}

int checked_axis(std::string_view caller, std::optional<int> axis, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  if (rank == 0) {
    fail(ErrorKind::Value, "{}: a scalar has no axis to scan along", caller);
  }
  if (!axis && rank > 1) {
    fail(ErrorKind::Value, "{}: the input is {}, so say which axis to scan along", caller,
         describe_shape(shape));
  }
  const int chosen = axis.value_or(0);
  if (chosen < -rank || chosen >= rank) {
    fail(ErrorKind::Value, "{}: there is no axis {} in an input of {}", caller, chosen,
         describe_shape(shape));
  }
  return chosen < 0 ? chosen + rank : chosen;
}

Tensor conform(std::string_view caller, std::string_view name, const Tensor& operand,
               const Shape& shape) {
  std::optional<Tensor> conformed = broadcast_to(as_dense(operand), shape);
  if (!conformed) {
    fail(ErrorKind::Value, "{}: {} is {}, which does not broadcast to {}", caller, name,
         describe_shape(operand.shape()), describe_shape(shape));
  }
  return std::move(*conformed);
}

Tensor run_scan(scan::Request request, const ScanOperands& operands, DType dtype,
                const Tensor* out) {
  const Tensor& terms = operands.terms;
  if (out != nullptr) {
    cpu::check_out(*out, "the result", terms.shape(), dtype);
  }
  const bool is_direct = out != nullptr && out->is_dense() && is_safe_beside(*out, &terms) &&
                         is_safe_beside(*out, operands.links) &&
                         (operands.initial == nullptr || !may_overlap(*out, *operands.initial));
  const auto make = [&]() -> Tensor {
    const bool follows_terms = std::ranges::count(terms.pattern()->strides, 0) == 0;
    const DType own = out != nullptr ? out->dtype() : dtype;
    return {is_contiguous(*terms.pattern()) && follows_terms
                ? terms.pattern()
                : dense_pattern(terms.shape(),
                                follows_terms ? terms.format() : Format::row_major(terms.rank())),
            Buffer::allocate(terms.nnz(), size_of(own)), Scalar(0).cast(own)};
  };
  Tensor result = is_direct ? *out : make();
  request.shape = terms.shape();
  request.terms = array_of(&terms);
  request.links = array_of(operands.links);
  request.initial = array_of(operands.initial);
  request.out = array_of(&result);
  scan::run(request);
  if (out == nullptr || is_direct) {
    return result;
  }
  cpu::copy_to_out(result, *out, "the result");
  return *out;
}

}  // namespace fibril::api
