#include "tensor/views.hpp"

#include <utility>

#include "base/arithmetic.hpp"
#include "tensor/dense.hpp"

namespace fibril {
namespace {

/// Each run of new modes must lie in a run of old ones that step as one.
std::optional<Shape> reshaped_strides(const Pattern& pattern, const Shape& shape) {
  Shape strides(shape.size());
  std::size_t old = pattern.shape.size();
  std::int64_t stride = 1;
  std::int64_t left = 1;  // of the run's items
  for (std::size_t mode = shape.size(); mode-- > 0;) {
    while (left % shape[mode] != 0) {
      if (pattern.shape[--old] == 1) {
        continue;
      }
      if (left > 1 && pattern.strides[old] != stride * left) {
        return std::nullopt;
      }
      stride = left > 1 ? stride : pattern.strides[old];
      left *= pattern.shape[old];
    }
    strides[mode] = std::exchange(stride, stride * shape[mode]);
    left /= shape[mode];
  }
  return strides;
}

}  // namespace

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    std::int64_t& size = shape[shape.size() - back];
    const std::int64_t other = shorter[shorter.size() - back];
    if (size != other && size != 1 && other != 1) {
      return std::nullopt;
    }
    size = size == 1 ? other : size;
  }
  return shape;
}

std::optional<Tensor> broadcast_to(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) {
    return tensor;
  }
  if (broadcast_shapes(tensor.shape(), shape) != shape) {
    return std::nullopt;
  }
  Shape strides(shape.size() - tensor.rank());
  for (int mode = 0; mode < tensor.rank(); ++mode) {
    strides.push_back(tensor.shape()[mode] == 1 ? 0 : tensor.pattern()->strides[mode]);
  }
  return Tensor::view(tensor.dtype(), shape, tensor.values(), std::move(strides));
}

Buffer values_from(const Tensor& tensor, std::int64_t coordinate, int mode) {
  const Buffer& values = tensor.values();
  const auto item_bytes = static_cast<std::int64_t>(size_of(tensor.dtype()));
  return {values.data() + coordinate * tensor.pattern()->strides[mode] * item_bytes, values.bytes(),
          values.owner()};
}

Tensor slice(const Tensor& tensor, int mode, std::int64_t begin, std::int64_t end,
             std::int64_t step) {
  Shape shape = tensor.shape();
  shape[mode] = ceil_divide(end - begin, step);
  Shape strides = tensor.pattern()->strides;
  strides[mode] *= step;
  return Tensor::view(tensor.dtype(), std::move(shape),
                      values_from(tensor, begin == end ? 0 : begin, mode), std::move(strides));
}

Tensor pick(const Tensor& tensor, std::int64_t coordinate, int mode) {
  Shape shape = tensor.shape();
  Shape strides = tensor.pattern()->strides;
  shape.erase(shape.begin() + mode);
  strides.erase(strides.begin() + mode);
  return Tensor::view(tensor.dtype(), std::move(shape), values_from(tensor, coordinate, mode),
                      std::move(strides));
}

Tensor permute(const Tensor& tensor, std::initializer_list<int> modes) {
  Shape shape;
  Shape strides;
  for (const int mode : modes) {
    shape.push_back(tensor.shape()[mode]);
    strides.push_back(tensor.pattern()->strides[mode]);
  }
  return Tensor::view(tensor.dtype(), std::move(shape), tensor.values(), std::move(strides));
}

Tensor reshape(const Tensor& tensor, Shape shape) {
  if (tensor.shape() == shape) {
    return tensor;
  }
  const std::optional<Shape> strides =
      tensor.nnz() == 0 ? std::nullopt : reshaped_strides(*tensor.pattern(), shape);
  return strides ? Tensor::view(tensor.dtype(), std::move(shape), tensor.values(), *strides)
                 : Tensor::view(tensor.dtype(), std::move(shape), tensor.to_dense().values());
}

void fill_dense(const Tensor& target, const Scalar& value) {
  const Tensor item = Tensor::full({}, value.cast(target.dtype()));
  copy_dense(Tensor::view(item.dtype(), target.shape(), item.values(), Shape(target.rank())),
             target);
}

Tensor insert_mode(const Tensor& tensor, int mode, std::int64_t extent) {
  Shape shape = tensor.shape();
  Shape strides = tensor.pattern()->strides;
  shape.insert(shape.begin() + mode, extent);
  strides.insert(strides.begin() + mode, 0);
  return Tensor::view(tensor.dtype(), std::move(shape), tensor.values(), std::move(strides));
}

}  // namespace fibril
