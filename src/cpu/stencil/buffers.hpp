#pragma once

#include "cpu/stencil/pipeline.hpp"

namespace fibril::cpu::stencil {

/// Chooses the planes to keep in line buffers, and so the passes, their bounds and the strip.
/// May throw `Unsuitable`.
void place_buffers(Pipeline& pipeline, const Target& target);

}  // namespace fibril::cpu::stencil
