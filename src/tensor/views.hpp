// Other ways to look at a dense tensor's values.

#pragma once

#include <optional>

#include "fibril/tensor.hpp"

namespace fibril {

/// The shape to which NumPy would broadcast both.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// None if NumPy would refuse.
std::optional<Tensor> broadcast_to(const Tensor& tensor, const Shape& shape);

/// Coordinates `begin` to `end` of one mode.
Tensor slice(const Tensor& tensor, int mode, std::int64_t begin, std::int64_t end);

/// With a mode of `extent` at `mode`, along which the values repeat.
Tensor insert_mode(const Tensor& tensor, int mode, std::int64_t extent);

}  // namespace fibril
