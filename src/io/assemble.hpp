#pragma once

#include <cstdint>

#include "fibril/tensor.hpp"

namespace fibril::io {

/// What an entry off the diagonal of a square matrix says of its mirror image.
enum class Symmetry : std::uint8_t { General, Symmetric, SkewSymmetric, Hermitian };

/// The tensor of parsed `entries` and their mirror images, in the default sparse format.
Tensor assemble(const Entries& entries, Symmetry symmetry = Symmetry::General);

/// The dense matrix whose lower triangle `values` lists by columns. A skew-symmetric one's list
/// leaves the diagonal out.
Tensor assemble_triangle(const Buffer& values, DType dtype, std::int64_t order, Symmetry symmetry);

}  // namespace fibril::io
