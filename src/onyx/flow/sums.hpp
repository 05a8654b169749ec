// The sums of a program, in the types in which the chip adds.

#pragma once

#include "lang/check.hpp"

namespace fibril::onyx {

/// A sum of bytes is added in 16 bits and cut down once. One that must be checked against int32 is
/// a plain sum of int32, since it must fit a word anyway.
void adapt_sums(lang::Checked& checked);

}  // namespace fibril::onyx
