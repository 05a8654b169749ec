#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// Moves each recurrence whose one reader reduces it into that reader's loops, as in Mamba. Only
/// its latest values are then stored, and they also serve any later read of its last step.
void fuse_recurrences(Draft& draft, const lang::Program& program);

}  // namespace fibril::plan
