#pragma once

#include "loops/emitter.hpp"

namespace fibril::loops {

/// Moves every cursor down through the levels whose subscripts are now known, by arithmetic, a
/// table or a search. The loop has already moved those that it iterates.
void descend(Emitter& emitter, Scope& scope);

/// Whether `condition` holds for the cursors as they stand.
Value holds(const plan::Condition& condition, const std::vector<CursorState>& cursors);

/// The fiber that a cursor enters next.
levels::Fiber next_fiber(Emitter& emitter, const Scope& scope, int cursor);

/// Where the entry of `access` lies among its tensor's values: in a vector loop, the first lane's.
Value value_position(Emitter& emitter, const Expr& access, const Scope& scope);

/// Loads `access`, giving the fill where it finds no entry.
Term read(Emitter& emitter, const Expr& access, const Scope& scope);

}  // namespace fibril::loops
