#pragma once

#include "lang/check.hpp"

namespace fibril::testing {

/// By statement: for each entry, what it would be if no float terms on its way cancelled. Rounding
/// errors go with that, and not with the entry itself.
std::vector<Tensor> magnitudes_of(lang::Program program, lang::Checked checked,
                                  std::span<const Tensor* const> operands);

}  // namespace fibril::testing
