// Other ways to look at a dense tensor's values.

#pragma once

#include <optional>

#include "fibril/tensor.hpp"

namespace fibril {

/// The shape to which NumPy would broadcast both.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// None if NumPy would refuse.
std::optional<Tensor> broadcast_to(const Tensor& tensor, const Shape& shape);

/// The values from one coordinate of a mode on.
Buffer values_from(const Tensor& tensor, std::int64_t coordinate, int mode);

/// Every `step`th of coordinates `begin` to `end` of one mode.
Tensor slice(const Tensor& tensor, int mode, std::int64_t begin, std::int64_t end,
             std::int64_t step = 1);

/// Without one mode, at one coordinate of it.
Tensor pick(const Tensor& tensor, std::int64_t coordinate, int mode = 0);

/// With mode `modes[i]` in place i.
Tensor permute(const Tensor& tensor, std::initializer_list<int> modes);

/// The same items in row-major order. They are copied only if no strides can give that shape.
Tensor reshape(const Tensor& tensor, Shape shape);

/// Sets every item of a dense tensor with any strides.
void fill_dense(const Tensor& target, const Scalar& value);

inline const Tensor* pointer_to(const std::optional<Tensor>& tensor) {
  return tensor ? &*tensor : nullptr;
}

/// With a mode of `extent` at `mode`, along which the values repeat.
Tensor insert_mode(const Tensor& tensor, int mode, std::int64_t extent);

}  // namespace fibril
