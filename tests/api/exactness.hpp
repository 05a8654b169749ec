#pragma once

#include "lang/check.hpp"

namespace fibril::testing {

/// Whether a bound on the magnitudes shows that no order of summing or multiplying can round.
/// `tensors` has every input and every statement's result, by the program's number.
bool is_exact(const lang::Checked& checked, const std::vector<const Tensor*>& tensors);

}  // namespace fibril::testing
