#include "nn/attention/operands.hpp"

#include <numeric>

#include "base/fail.hpp"
#include "cpu/product/axes.hpp"
#include "cpu/region/sparse_parts.hpp"
#include "nn/operands.hpp"
#include "tensor/views.hpp"

namespace fibril::nn {
namespace {

using cpu::Axes;
using cpu::Axis;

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

/// Dense and broadcast to `scores`, unless it is a sparse matrix of many rows.
Tensor read_mask(const Tensor& mask, const Shape& scores, DType sum) {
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
  if (broadcast_shapes(mask.shape(), scores) != scores) {
    refuse_shape(kLayer, "the mask", mask.shape(), "a score tensor", scores,
                 "one that broadcasts to it");
  }
  if (mask.is_dense() || mask.shape() != Shape(scores.end() - 2, scores.end()) ||
      mask.shape()[0] <= kFewQueries) {
    return broadcast_to(dense_as(mask, mask.dtype()), scores).value();
  }
  const Tensor rows = cpu::has_sparse_rows(mask) ? mask : mask.as_format("csr");
  return is_float(rows.dtype()) ? rows.as_type(sum) : rows;
}

/// What a view repeats is copied once at most.
Tensor read_matrices(Tensor tensor, DType dtype, const Shape& axes) {
  for (int mode = 0; tensor.is_dense() && mode < tensor.rank() - 2; ++mode) {
    if (strides_of(tensor)[mode] == 0 && tensor.shape()[mode] > 1) {
      tensor = slice(tensor, mode, 0, 1);
    }
  }
  tensor = dense_along(tensor, dtype, tensor.rank() - 1);
  while (tensor.rank() < std::ssize(axes) + 2) {
    tensor = insert_mode(tensor, 0, 1);
  }
  return tensor;
}

/// The leading axes and then the queries, as they step through q, k, v and the mask. The heads
/// become two axes: the groups, and the heads within one.
Axes list_axes(std::span<const Tensor> tensors, const Shape& leading, std::int64_t group) {
  Axes axes(leading.size() + 2, {1, Shape(tensors.size())});
  const std::size_t heads = leading.size() - 1;
  for (std::size_t mode = 0; mode <= leading.size(); ++mode) {
    Axis& axis = axes[mode + (mode > heads ? 1 : 0)];
    axis.extent = mode > heads ? rows_of(tensors[0]) : leading[mode];
    for (std::size_t at = 0; at < tensors.size(); ++at) {
      const bool is_shared =
          tensors[at].shape()[mode] == 1 || (mode > heads && (at == 1 || at == 2));
      axis.strides[at] = is_shared ? 0 : strides_of(tensors[at])[mode];
    }
  }
  axes[heads].extent /= group;
  axes[heads + 1].extent = group;
  for (std::size_t at = 0; at < tensors.size(); ++at) {
    if (tensors[at].shape()[heads] == leading[heads]) {
      axes[heads + 1].strides[at] =
          std::exchange(axes[heads].strides[at], axes[heads].strides[at] * group);
    }
  }
  return axes;
}

/// Joins the leading axes that step as one. With one query to a head, the heads that share keys and
/// values become the queries of one, so that those are read once.
Axes simplified(Axes axes) {
  Axis queries = axes.back();
  axes.pop_back();
  Axes joined = merged(std::move(axes));
  if (queries.extent == 1 && joined.back().strides[1] == 0 && joined.back().strides[2] == 0) {
    queries = joined.back();
    joined.pop_back();
  }
  joined.resize(std::max<std::size_t>(joined.size(), 1), {1, queries.strides});
  joined.push_back(queries);
  return joined;
}

}  // namespace

AttentionOperands read_attention_operands(const Tensor& q, const Tensor& k, const Tensor& v,
                                          const AttentionOptions& options) {
  check_matrices(q, k, v);
  Shape result = common_axes(q, k, v);
  const Shape leading = result.empty() ? Shape{1} : result;
  const DType dtype = promote(q.dtype(), promote(k.dtype(), v.dtype()));
  std::vector<Tensor> tensors;
  for (const Tensor* tensor : {&q, &k, &v}) {
    tensors.push_back(read_matrices(*tensor, dtype, leading));
  }
  result.insert(result.end(), {rows_of(q), rows_of(k)});
  std::optional<Tensor> mask;
  if (options.mask) {
    mask = read_mask(*options.mask, result, promote(dtype, DType::Float32));
    if (mask->is_dense()) {
      tensors.push_back(mask->rank() == 2 ? insert_mode(*mask, 0, 1) : *mask);
    }
  }
  result.back() = v.shape().back();

  const int heads = static_cast<int>(leading.size()) - 1;
  const auto sharing = [&](const Tensor& tensor) {
    return std::max<std::int64_t>(leading[heads] / std::max<std::int64_t>(tensor.shape()[heads], 1),
                                  1);
  };
  const std::int64_t group = std::gcd(sharing(tensors[1]), sharing(tensors[2]));
  for (Tensor& shared : std::span(tensors).subspan(1, 2)) {
    if (Shape shape = shared.shape(); shape[heads] > 1 && sharing(shared) > group) {
      const std::int64_t repeats = sharing(shared) / group;
      shape[heads] *= repeats;
      shared = reshape(insert_mode(shared, heads + 1, repeats), shape);
    }
  }
  const Axes axes = simplified(list_axes(tensors, leading, group));
  // A lone query under a causal mask sees the first key.
  const bool is_lone = rows_of(q) == 1;
  const std::int64_t keys =
      options.causal && is_lone ? std::min<std::int64_t>(rows_of(k), 1) : rows_of(k);
  const auto view = [&](std::size_t at) {
    const Tensor& tensor = tensors[at];
    Shape shape;
    Shape strides;
    for (const Axis& axis : axes) {
      shape.push_back(axis.extent);
      strides.push_back(axis.strides[at]);
    }
    if (at == 1 || at == 2) {
      shape.back() = keys;
      strides.back() = strides_of(tensor).end()[-2];
    }
    shape.push_back(at == 3 ? keys : tensor.shape().back());
    strides.push_back(at == 3 ? strides_of(tensor).back() : 1);
    return Tensor::view(tensor.dtype(), std::move(shape), tensor.values(), std::move(strides));
  };
  return {std::move(result),         view(0), view(1), view(2), tensors.size() > 3 ? view(3) : mask,
          options.causal && !is_lone};
}

}  // namespace fibril::nn
