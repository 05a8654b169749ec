#pragma once

#include "lang/check.hpp"

namespace fibril::lang {

/// The plain definition of the language: evaluates every entry of every statement, one number at
/// a time. Returns each statement's result as a dense tensor.
std::vector<Tensor> interpret(const Program& program, const Checked& checked,
                              std::span<const Tensor* const> operands);

}  // namespace fibril::lang
