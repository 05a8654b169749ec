#pragma once

#include "cpu/nest/nest_runner.hpp"

namespace fibril::cpu {

/// Makes a sparse result in parallel: count each task's entries, scan the counts, then fill.
Tensor assemble(const NestRunner& runner, const Call& call, Launch& launch);

}  // namespace fibril::cpu
