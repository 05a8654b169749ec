#pragma once

#include "loops/emitter.hpp"

namespace fibril::loops {

/// The loops of a nest that assembles a sparse result, entry by entry in storage order.
void emit_append(Emitter& emitter, Scope& start, Pass pass);

}  // namespace fibril::loops
