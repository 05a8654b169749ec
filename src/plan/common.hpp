#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// Gives each dense reduction that occurs more than once, up to the names of its indices, a
/// statement of its own, just before the first that holds it. Fusion then chooses whether to store
/// it. The new tensors have no names, and their numbers follow the program's.
std::vector<lang::Statement> name_common_reductions(Draft& draft, const lang::Program& program,
                                                    const std::vector<lang::Statement>& statements);

}  // namespace fibril::plan
