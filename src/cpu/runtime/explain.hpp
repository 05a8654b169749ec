#pragma once

#include "fibril/kernel.hpp"
#include "ir/ir.hpp"

namespace fibril::cpu {

/// `function` at one of the stages after the plan.
std::string explain_code(const ir::Function& function, Stage stage);

}  // namespace fibril::cpu
