#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// The loops of a nest that assembles a sparse result, entry by entry in storage order.
void emit_append(Emitter& emitter, Scope& start, Pass pass);

}  // namespace fibril::cpu
