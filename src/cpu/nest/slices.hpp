#pragma once

// The two loops over a matrix in slices. They are vector loops whose lanes are rows.

#include "cpu/nest/coiterate.hpp"

namespace fibril::cpu {

levels::Reader sliced_level(Emitter& emitter, const Slicing& slicing, int level,
                            const Value& parent = 0);

Value address_of_entry(Emitter& emitter, const Slicing& slicing, const Value& position);

/// Gives each access to the matrix in `scope` its values from `position` on.
void read_entry(Emitter& emitter, const Slicing& slicing, const Value& position, int lanes,
                const Value& mask, Scope& scope);

/// The outer loop: calls `inside` for each slice of this task.
void emit_slices(Emitter& emitter, const Slicing& slicing, const Scope& outside, Inside inside);

/// The reduction's loop: calls `inside` for each step of the slice, with the padding masked.
/// Returns the mask of the rows that have entries.
Value emit_slice_steps(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                       Inside inside);

}  // namespace fibril::cpu
