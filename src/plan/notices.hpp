#pragma once

#include "plan/plan.hpp"

namespace fibril::plan {

/// A message for each step that reads a sparse operand at every coordinate, if those are far more
/// than the program's operands and results have entries. It points to where the sparsity is lost.
std::vector<std::string> find_waste(const Plan& plan, const lang::Program& program);

}  // namespace fibril::plan
