#pragma once

#include "plan/contraction.hpp"

namespace fibril::plan {

/// The route to a goal that may hold scans. A scan is fused with the element-wise work on dense
/// operands before and after it, and all else is stored first.
Route route_with_scans(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
