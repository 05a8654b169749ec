#pragma once

#include "fibril/tensor.hpp"

namespace fibril {

/// Refuses negative extents and too many modes.
void check_shape(const Shape& shape);

/// The pattern of a contiguous tensor whose modes are nested as in the dense `format`.
std::shared_ptr<const Pattern> dense_pattern(Shape shape, Format format);

/// Whether a dense tensor's items follow each other without gaps in the order of its format.
bool is_contiguous(const Pattern& pattern);

/// Whether a dense tensor's items lie as those of a contiguous one in the dense `format` would.
bool has_layout(const Pattern& pattern, const Format& format);

/// Copies between dense tensors of one shape and type, with any strides. They must not overlap.
void copy_dense(const Tensor& source, const Tensor& target);

/// A contiguous copy of a dense tensor in the dense `format`.
Tensor dense_copy(const Tensor& source, const Format& format);

/// Whether the values of two tensors may share memory.
bool may_overlap(const Tensor& a, const Tensor& b);

}  // namespace fibril
