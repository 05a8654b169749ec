#pragma once

#include "cpu/nest/coiterate.hpp"

namespace fibril::cpu {

/// Calls `inside` if `condition` holds, with the cursors that it requires known to be present.

void emit_guard(Emitter& emitter, const plan::Condition& condition, Scope& scope, Inside inside);

/// Calls `inside` with the fibers that the loop over `index` has reached spread into their tables.
void with_tables(Emitter& emitter, int index, Scope& scope, FunctionRef<void()> inside);

/// Moves a cursor whose table holds its values to one of `coordinates` in each lane.
void read_value_table(Emitter& emitter, int cursor, std::span<const Value> coordinates,
                      Scope& scope);

}  // namespace fibril::cpu
