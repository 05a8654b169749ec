// Rows of a large operand that are read out of order, which no processor foresees.

#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// `schedule` must have its tiles and runs.
std::vector<Prefetch> find_prefetches(const plan::Plan& plan, const plan::Nest& nest,
                                      const Schedule& schedule);

/// Emits those that belong in the loop over `index`.
void emit_prefetches(Emitter& emitter, int index, const Scope& scope);

/// Fetches the row that a dense operand has where the index that runs ahead has `value`.
void prefetch_dense_row(Emitter& emitter, const Prefetch& ahead, const Value& value,
                        const Scope& scope);

}  // namespace fibril::cpu
