#pragma once

#include "plan/costs.hpp"

namespace fibril::cpu {

/// What the loops that `cpu/nest` emits cost on an out-of-order core.
extern const plan::Costs kCosts;

}  // namespace fibril::cpu
