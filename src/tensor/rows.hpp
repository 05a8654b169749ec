// Work on whole fibers of dense and compressed levels, with no list of entries between.

#pragma once

#include <optional>

#include "fibril/selection.hpp"
#include "tensor/combine.hpp"

namespace fibril {

/// Some coordinates of the first level, numbered from 0. It shares the values.
Tensor rows_of(const Tensor& sparse, std::int64_t begin, std::int64_t end);

/// The parts, one after another along their first level, which holds the first mode. They have one
/// format.
Tensor join_rows(std::span<const std::optional<Tensor>> parts);

/// Dense levels over a compressed one with `length` entries in each fiber, which are not yet set.
Tensor rows_of_length(const Shape& shape, std::int64_t length, const Scalar& fill);

/// A copy of the part of CSR or CSC that lies in a range of each level.
Tensor slice_matrix(const Tensor& matrix, const ModeRange& outer, const ModeRange& inner);

/// `pack` into CSR or CSC, where every index fits 32 bits.
Tensor pack_matrix(const Entries& entries, const Format& format, const Scalar& fill, Merge merge);

/// The entries of a dense tensor that are not its fill, with its last level compressed.
Tensor compress(const Tensor& dense);

/// `Tensor::prune`, which may give the tensor itself if it has nothing to drop.
Tensor without_fill(const Tensor& tensor);

}  // namespace fibril
