#pragma once

#include "cpu/nest/nest_runner.hpp"
#include "cpu/runtime/step_runner.hpp"

namespace fibril::cpu {

/// Null unless the nest is dense, cannot fail, and stores each entry of its results once.
BoundStep bind_nest(const NestRunner& runner, const Call& call);

}  // namespace fibril::cpu
