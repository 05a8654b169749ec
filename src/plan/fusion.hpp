#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// The statements that must be stored, in order, with all others written into their readers.
/// Each reduction gets indices of its own. Statements that no output needs are left out.
std::vector<lang::Statement> fuse_statements(Draft& draft,
                                             const std::vector<lang::Statement>& statements);

}  // namespace fibril::plan
