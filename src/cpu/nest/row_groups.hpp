#pragma once

#include "cpu/nest/coiterate.hpp"

namespace fibril::cpu {

/// The loops over a matrix in slices whose rows each have a tile of vectors. Their sums are
/// independent chains of additions, and rows with the same columns share their loads. Calls
/// `inside` for each row and tile, with the sum known.
void emit_row_groups(Emitter& emitter, const Slicing& slicing, const Scope& outside, Inside inside);

}  // namespace fibril::cpu
