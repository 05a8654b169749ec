#include "nn/attention/problem.hpp"

#include <cmath>
#include <numeric>

#include "base/fail.hpp"
#include "nn/operands.hpp"
#include "tensor/blocks.hpp"
#include "tensor/views.hpp"

namespace fibril::nn::attending {
namespace {

constexpr std::string_view kLayer = "attention";

Shape leading_axes(const Tensor& tensor) {
  return {tensor.shape().begin(), tensor.shape().end() - 2};
}

std::int64_t rows_of(const Tensor& tensor) {
  return tensor.shape()[tensor.rank() - 2];
}

void check_matrices(const Tensor& q, const Tensor& k, const Tensor& v) {
  for (const auto& [name, tensor] : {std::pair{"q", &q}, std::pair{"k", &k}, std::pair{"v", &v}}) {
    if (!is_float(tensor->dtype())) {
      fail(ErrorKind::Type, "{}: {} is {}, and must be real floating-point", kLayer, name,
           name_of(tensor->dtype()));
    }
    if (tensor->rank() < 2) {
      fail(ErrorKind::Value, "{}: {} is {}, and needs at least 2 axes", kLayer, name,
           describe_shape(tensor->shape()));
    }
  }
  if (k.shape().back() != q.shape().back()) {
    refuse_shape(kLayer, "k", k.shape(), "q", q.shape(),
                 fmt::format("a last axis of {}", q.shape().back()));
  }
  if (rows_of(v) != rows_of(k)) {
    refuse_shape(kLayer, "v", v.shape(), "k", k.shape(), fmt::format("{} rows", rows_of(k)));
  }
}

/// The leading axes of k or v, as if each head were repeated for its group of q's.
Shape ungrouped_axes(std::string_view name, const Tensor& tensor, const Tensor& q) {
  Shape axes = leading_axes(tensor);
  const Shape own = leading_axes(q);
  if (!axes.empty() && !own.empty() && axes.back() > 0 && own.back() % axes.back() == 0) {
    axes.back() = own.back();
  }
  if (!broadcast_shapes(axes, own)) {
    refuse_shape(kLayer, name, tensor.shape(), "q", q.shape(),
                 "leading axes that broadcast with its own, or heads that divide its own");
  }
  return *broadcast_shapes(axes, own);
}

Shape common_axes(const Tensor& q, const Tensor& k, const Tensor& v) {
  const Shape with_keys = ungrouped_axes("k", k, q);
  const std::optional<Shape> axes = broadcast_shapes(with_keys, ungrouped_axes("v", v, q));
  if (!axes) {
    refuse_shape(kLayer, "v", v.shape(), "k", k.shape(),
                 "leading axes that broadcast with its own");
  }
  return *axes;
}

/// `axes` are the leading ones of the result.
Matrices matrices_of(const Tensor& dense, const Shape& axes) {
  Shape strides(std::max<std::size_t>(axes.size(), 1) + 2);
  for (int back = 1; back <= dense.rank(); ++back) {
    const int mode = dense.rank() - back;
    *(strides.end() - back) = dense.shape()[mode] == 1 ? 0 : strides_of(dense)[mode];
  }
  Matrices matrices{dense, {strides.begin(), strides.end() - 2}};
  if (matrices.head_strides.back() != 0 && axes.back() > 0) {
    matrices.group = axes.back() / dense.shape()[dense.rank() - 3];
  }
  matrices.row_stride = *(strides.end() - 2);
  matrices.column_stride = strides.back();
  return matrices;
}

/// What a view repeats is copied once at most.
Matrices read_operand(Tensor tensor, DType dtype, const Shape& axes) {
  for (int mode = 0; tensor.is_dense() && mode < tensor.rank() - 2; ++mode) {
    if (strides_of(tensor)[mode] == 0 && tensor.shape()[mode] > 1) {
      tensor = slice(tensor, mode, 0, 1);
    }
  }
  return matrices_of(dense_along(tensor, dtype, tensor.rank() - 1), axes);
}

Matrices read_mask(const Tensor& mask, const Problem& problem, const Shape& axes) {
  if (mask.dtype() != DType::Bool && !is_float(mask.dtype())) {
    fail(ErrorKind::Type, "{}: the mask is {}, and must be bool or real floating-point", kLayer,
         name_of(mask.dtype()));
  }
  if (!mask.is_dense() && is_float(mask.dtype()) && mask.fill().is_zero()) {
    fail(ErrorKind::Value,
         "{}: a sparse {} mask with a fill of 0 would close nothing, since it is added to the "
         "scores; make it bool to attend only to its entries, give it the fill -inf to add them "
         "too, or make it dense to add it as it is",
         kLayer, name_of(mask.dtype()));
  }
  const Shape matrix{problem.queries, problem.keys};
  Shape scores = axes;
  scores.insert(scores.end(), matrix.begin(), matrix.end());
  if (broadcast_shapes(mask.shape(), scores) != scores) {
    refuse_shape(kLayer, "the mask", mask.shape(), "a score tensor", scores,
                 "one that broadcasts to it");
  }
  if (mask.is_dense() || mask.shape() != matrix || problem.queries == 1) {
    return matrices_of(dense_as(mask, mask.dtype()), axes);
  }
  const bool is_bsr =
      mask.format().is_blocked() && mask.format() == blocked_format(sides_of(mask.format()));
  const Tensor rows = is_bsr ? mask : mask.as_format("csr");
  return {is_float(rows.dtype()) ? rows.as_type(problem.sum()) : rows, Shape(problem.heads.size())};
}

/// With one query to a head, the heads that share keys and values become the queries of one, so
/// that those are read once.
void gather_groups(Problem& problem) {
  const auto sharing = [&](const Matrices& matrices) {
    return matrices.head_strides.back() == 0 ? problem.heads.back() : matrices.group;
  };
  const std::int64_t group = std::gcd(sharing(problem.k), sharing(problem.v));
  if (problem.queries != 1 || group <= 1) {
    return;
  }
  if (std::exchange(problem.causal, false)) {
    problem.keys = std::min<std::int64_t>(problem.keys, 1);
  }
  problem.queries = group;
  problem.heads.back() /= group;
  for (Matrices* shared : {&problem.k, &problem.v}) {
    shared->group = std::max<std::int64_t>(shared->group / group, 1);
  }
  const auto regroup = [&](Matrices& own) {
    own.row_stride = own.head_strides.back();
    own.head_strides.back() *= group;
  };
  regroup(problem.q);
  if (problem.mask) {
    regroup(*problem.mask);
  }
}

}  // namespace

std::int64_t position_of(std::int64_t number, const Shape& shape, const Shape& strides,
                         std::int64_t group) {
  std::int64_t position = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; group = 1) {
    position += number % shape[axis] / group * strides[axis];
    number /= shape[axis];
  }
  return position;
}

Problem make_problem(const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options) {
  check_matrices(q, k, v);
  const Shape axes = common_axes(q, k, v);
  const DType dtype = promote(q.dtype(), promote(k.dtype(), v.dtype()));
  const std::int64_t depth = q.shape().back();
  Problem problem{.result_shape = axes,
                  .heads = axes.empty() ? Shape{1} : axes,
                  .queries = rows_of(q),
                  .keys = rows_of(k),
                  .depth = depth,
                  .width = v.shape().back(),
                  .q = read_operand(q, dtype, axes),
                  .k = read_operand(k, dtype, axes),
                  .v = read_operand(v, dtype, axes),
                  .causal = options.causal,
                  .scale = options.scale.value_or(depth == 0 ? 1 : 1 / std::sqrt(depth))};
  problem.result_shape.insert(problem.result_shape.end(), {problem.queries, problem.width});
  if (options.mask) {
    problem.mask = read_mask(*options.mask, problem, axes);
  }
  gather_groups(problem);
  return problem;
}

}  // namespace fibril::nn::attending
