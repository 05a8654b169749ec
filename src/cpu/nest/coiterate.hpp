#pragma once

// Fiber co-iteration: the loops that find the coordinates at which there is work.

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

using Inside = FunctionRef<void(Scope&)>;

/// Emits the loop over `index`, and calls `inside` for the coordinates at which `body` may
/// differ from its fill. It may call it more than once, to emit copies such as a vector tail.
void emit_loop(Emitter& emitter, int index, const Expr& body, const Scope& outside, Inside inside);

/// Nested loops, which are passed over if nothing under `outside` is stored.
void emit_loops(Emitter& emitter, std::span<const int> indices, const Expr& body,
                const Scope& outside, Inside inside);

/// Emits what comes before all loops, and calls `inside` unless nothing is stored.
void emit_start(Emitter& emitter, Inside inside);

/// An upper bound on the coordinates that the loop over `index` would visit.
Value bound_iterations(Emitter& emitter, int index, const Scope& outside);

}  // namespace fibril::cpu
