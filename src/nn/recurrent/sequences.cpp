#include "nn/recurrent/sequences.hpp"

#include "base/arithmetic.hpp"
#include "nn/operands.hpp"

namespace fibril::nn::recurrent {

Tensor reversed(const Tensor& tensor) {
  Shape strides = strides_of(tensor);
  strides[0] = -strides[0];
  return Tensor::view(tensor.dtype(), tensor.shape(), values_from(tensor, tensor.shape()[0] - 1, 0),
                      std::move(strides));
}

Tensor as_matrix(const Tensor& sequence) {
  const Shape& shape = sequence.shape();
  return reshape(sequence, {shape[0] * shape[1], shape[2]});
}

Tensor zeros(DType dtype, const Shape& shape) {
  return Tensor::view(dtype, shape, Buffer::zeroed(saturating_product(shape), size_of(dtype)));
}

}  // namespace fibril::nn::recurrent
