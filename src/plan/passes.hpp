#pragma once

#include "plan/plan.hpp"

namespace fibril::plan {

/// Folds each dense element-wise nest into the nest before it, if that one visits the same
/// entries in the same order. Several results then take one pass over memory.
void share_passes(const Plan& plan, std::vector<Step>& apart);

}  // namespace fibril::plan
