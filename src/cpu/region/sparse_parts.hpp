// Sparse masks, which a region reads as dense tiles.

#pragma once

#include "base/function_ref.hpp"
#include "lang/program.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// Coordinates from `begin` up to `end`.
struct Stretch {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The inputs, by their place, that are matrices in the condition of a `where`, and whose unstored
/// zeros cancel nothing. Made dense, they give the same values.
std::vector<int> find_mask_inputs(const lang::Program& program);

/// Whether it is CSR or BSR.
bool has_sparse_rows(const Tensor& matrix);

/// Whether a sample of such a matrix's entries lies close enough together that dense tiles are
/// faster.
bool fills_its_tiles(const Tensor& matrix);

/// Whether all steps read `tensor` only in windows of a region.
bool is_read_in_windows(const plan::Plan& plan, int tensor);

/// Shows `see` the stored entries among `columns` of one row, as stretches of neighbours: the first
/// one's column, its position, and their count.
void visit_stored(const Tensor& matrix, std::int64_t row, Stretch columns,
                  FunctionRef<void(std::int64_t, std::int64_t, std::int64_t)> see);

/// Writes a part of `matrix` to a contiguous `tile` of that shape.
void copy_sparse_part(const Tensor& matrix, Stretch rows, Stretch columns, const Tensor& tile);

}  // namespace fibril::cpu
