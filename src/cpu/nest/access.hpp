#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// Moves every cursor down through the levels whose subscripts are now known, by arithmetic, a
/// table or a search. The loop has already moved those that it iterates.
void descend(Emitter& emitter, Scope& scope);

/// Whether `condition` holds for the cursors as they stand. A test that is not known may pass.
Value holds(const plan::Condition& condition, const Scope& scope);

/// One level of the tensor of `access`, which the kernel is given as `storage` describes it.
levels::Reader reader_of(Emitter& emitter, const lang::Node& access, const plan::Storage& storage,
                         int level, const Value& parent);

/// The level that a cursor enters next.
levels::Reader next_level(Emitter& emitter, const Scope& scope, int cursor);

/// Moves one cursor a level down.
void advance(Emitter& emitter, Scope& scope, int cursor, const levels::Location& location);

/// Loads `access`, giving the fill where it finds no entry.
Term read(Emitter& emitter, const Expr& access, const Scope& scope);

/// Of the item that a dense `access` reads.
Value address_of(Emitter& emitter, const Expr& access, const Scope& scope);

}  // namespace fibril::cpu
