#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// Emits the loops of a reduction, with its running totals in registers.
Term emit_reduction(Emitter& emitter, const Expr& reduce, const Scope& scope);

}  // namespace fibril::cpu
