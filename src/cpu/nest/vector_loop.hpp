#pragma once

#include "cpu/nest/coiterate.hpp"

namespace fibril::cpu {

/// Steps `index` through `range` a tile at a time, with a masked tail. Loops inside it run once
/// per tile, so a sum under it keeps a whole tile of totals in registers.
void emit_vector_loop(Emitter& emitter, int index, const levels::Fiber& range, const Scope& outside,
                      Inside inside);

}  // namespace fibril::cpu
