#pragma once

#include "cpu/nest/coiterate.hpp"

namespace fibril::cpu {

/// The loops over a matrix in `levels/mirrored`. Calls `inside` for each row of this task, with its
/// reduction known.
void emit_mirrored_rows(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                        Inside inside);

}  // namespace fibril::cpu
