// The stretch of coordinates that a loop may visit.

#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// The coordinates of `index` that this task covers.
levels::Fiber range_of(Emitter& emitter, int index);

/// The part of `range` within `limits`, and the fault of computing them.
std::pair<levels::Fiber, Value> narrow(Emitter& emitter, levels::Fiber range,
                                       std::span<const lang::Limits> limits, Scope& scope);

}  // namespace fibril::cpu
