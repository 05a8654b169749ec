#pragma once

#include "lang/program.hpp"

namespace fibril::lang {

/// Sums over each free index of `body` that is not `kept`, at the place that the language's rule
/// gives. Where the rule calls the place ambiguous, refuses and shows both spellings.
Expr place_implicit_sums(const Expr& body, const IndexSet& kept, const Program& program);

}  // namespace fibril::lang
