#pragma once

#include "ir/ir.hpp"

namespace fibril::ir {

/// Removes the values, variables, branches and loops on which no store, call or return depends,
/// and numbers the rest in order. So an emitter may offer more than its caller uses.
void remove_dead_code(Function& function);

}  // namespace fibril::ir
