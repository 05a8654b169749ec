#include "tensor/views.hpp"

namespace fibril {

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

Tensor slice(const Tensor& tensor, int mode, std::int64_t begin, std::int64_t end) {
  Shape shape = tensor.shape();
  shape[mode] = end - begin;
  const Buffer& values = tensor.values();
  const std::int64_t skipped = begin == end
                                   ? 0
                                   : begin * tensor.pattern()->strides[mode] *
                                         static_cast<std::int64_t>(size_of(tensor.dtype()));
  return Tensor::view(tensor.dtype(), std::move(shape),
                      {values.data() + skipped, values.bytes(), values.owner()},
                      tensor.pattern()->strides);
}

Tensor insert_mode(const Tensor& tensor, int mode, std::int64_t extent) {
  Shape shape = tensor.shape();
  Shape strides = tensor.pattern()->strides;
  shape.insert(shape.begin() + mode, extent);
  strides.insert(strides.begin() + mode, 0);
  return Tensor::view(tensor.dtype(), std::move(shape), tensor.values(), std::move(strides));
}

}  // namespace fibril
