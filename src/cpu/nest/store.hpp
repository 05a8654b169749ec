#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// The position in the result of the entry at the scope's indices, given its position at level
/// `first - 1`. The levels from `first` on are dense.
Value dense_position(Emitter& emitter, const Scope& scope, int first, Value position);

/// Evaluates the nest's body and its companions, and stores them at `position`, or combines them
/// with what is there if the nest scatters.
void store_results(Emitter& emitter, Scope& scope, const Value& position);

/// Combines the nest's body into the value at `address`.
void accumulate_at(Emitter& emitter, Scope& scope, Op op, FunctionRef<Value()> address);

/// The loops of a nest whose result is dense or shares an operand's pattern.
void emit_in_place(Emitter& emitter, Scope& start);

/// Whether the reductions in the nest's body, if there are any, met an entry.
Value has_entry(Emitter& emitter, Scope& scope);

}  // namespace fibril::cpu
