// The error for a result that the chip got wrong.

#pragma once

#include "fibril/tensor.hpp"
#include "onyx/chip/shadow.hpp"

namespace fibril::onyx {

/// `shadow` is that of the entry at `place`. It has a fault, or is an integer that the words of the
/// type `words` do not hold.
[[noreturn]] void report_fault(std::string_view tensor, const Shape& place, Shadow shadow,
                               DType words);

}  // namespace fibril::onyx
