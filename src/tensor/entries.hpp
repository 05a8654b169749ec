#pragma once

#include "fibril/selection.hpp"
#include "tensor/combine.hpp"

namespace fibril {

/// The extent of level `level` of `format`.
std::int64_t level_extent(const Format& format, int level, const Shape& shape);

/// Whether every level is dense or compressed, so that entries are stored in the order of the tree.
bool is_plain(const Format& format);

/// Whether it is CSR or CSC.
bool is_dense_over_compressed(const Format& format);

/// The format of a sparse tensor when nobody asks for one.
Format default_sparse_format(const Shape& shape, std::int64_t entries);

/// Refuses entries that lie outside their shape, or whose arrays differ in length.
void check_entries(const Entries& entries);

/// Builds a fibertree from checked entries. Duplicates are combined in the order given. The
/// tensor shares no array with `entries`.
Tensor pack(const Entries& entries, const Format& format, const Scalar& fill, Merge merge = {});

/// The stored entries of `tensor` in the order of its levels. They may share its arrays.
Entries unpack(const Tensor& tensor);

/// The entries at the positions `selection`.
Entries select_entries(const Entries& entries, std::span<const std::int64_t> selection);

/// The entries that `select` keeps.
Entries select_entries(const Tensor& sparse, std::span<const ModeRange> ranges,
                       std::span<const int> modes, std::int64_t limit);

/// The entries whose values are not `fill`.
Entries drop_fill(const Entries& entries, const Scalar& fill);

}  // namespace fibril
