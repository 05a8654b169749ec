#include "nn/operands.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "tensor/dense.hpp"

namespace fibril::nn {

void refuse_shape(std::string_view layer, std::string_view name, const Shape& given,
                  std::string_view other_name, const Shape& other, std::string_view needed) {
  fail(ErrorKind::Value, "{}: {} is {}, but {} of {} needs {}", layer, name, describe_shape(given),
       other_name, describe_shape(other), needed);
}

void require_real(std::string_view layer, std::string_view name, const Tensor& tensor) {
  if (is_complex(tensor.dtype())) {
    fail(ErrorKind::Type, "{}: {} is {}, and must be real", layer, name, name_of(tensor.dtype()));
  }
}

Tensor dense_as(const Tensor& tensor, DType dtype) {
  const Tensor dense = tensor.is_dense() ? tensor : tensor.to_dense();
  return dense.dtype() == dtype ? dense : dense.as_type(dtype);
}

Tensor dense_along(const Tensor& tensor, DType dtype, int mode) {
  Tensor dense = dense_as(tensor, dtype);
  if (strides_of(dense)[mode] == 1 || dense.shape()[mode] <= 1) {
    return dense;
  }
  Format format = Format::row_major(dense.rank());
  std::rotate(format.levels.begin() + mode, format.levels.begin() + mode + 1, format.levels.end());
  return dense_copy(dense, format);
}

}  // namespace fibril::nn
