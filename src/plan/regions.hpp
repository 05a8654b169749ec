#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// Joins neighbouring dense steps that share indices into regions, wherever running them tile by
/// tile moves fewer bytes through memory, or lets a result exist that memory could not hold whole.
void form_regions(Draft& draft);

}  // namespace fibril::plan
