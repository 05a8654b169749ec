#pragma once

#include "plan/result.hpp"

namespace fibril::plan {

/// The dense format in which `goal` lies as its operands do, if the request allows one and it is
/// not row-major.
std::optional<Format> inherited_format(const Draft& draft, const Goal& goal);

}  // namespace fibril::plan
