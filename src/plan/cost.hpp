#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// Decides how each loop of `nest` finds its coordinates, which loops are vectorised and which
/// one threads share, and estimates the nest's cycles. `result` is the storage that it fills.
void choose_traversal(Draft& draft, Nest& nest, const Storage& result);

/// The lanes of a vector loop over `index` in `body`: as many of the widest number as fit.
int vector_lanes(const Target& target, const Expr& body, int index);

/// Whether neighbouring values of `index` read neighbouring values through `access`.
bool reads_neighbours(const Plan& plan, const lang::Node& access, int index);

}  // namespace fibril::plan
