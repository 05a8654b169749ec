// The parts of .npy that the other binary formats share.

#pragma once

#include <string>
#include <string_view>

#include "fibril/tensor.hpp"
#include "io/streams/input.hpp"

namespace fibril::io {

Tensor read_npy(const Input& input);

/// The one string that a .npy file holds. Letters outside ASCII become question marks.
std::string read_npy_text(const Input& input);

/// What comes before the bytes of an array. NumPy has no bfloat16.
std::string npy_header(DType dtype, const Shape& shape, bool by_columns = false);

/// A whole file that holds the ASCII `text` as a `str`.
std::string npy_of_text(std::string_view text);

/// Makes every byte that is not 0 a 1, as kernels expect of bools.
void normalize_bools(const Buffer& values);

}  // namespace fibril::io
