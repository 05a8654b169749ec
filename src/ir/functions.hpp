#pragma once

// Activation functions as plain arithmetic, so that they vectorise and need no call.

#include "base/op.hpp"
#include "ir/builder.hpp"

namespace fibril::ir {

/// Whether `op` on `dtype` is one library call per lane, and not a few vector instructions.
bool calls_library(Op op, DType dtype);

/// Emits exp, tanh, sigmoid or gelu of a float32 or float64 for which no library is called.
Value emit_activation(Op op, const Value& x);

/// exp(x) for x of at most 0, in two thirds of the instructions: 0 from about the subnormal numbers
/// down, 1 at 0, and with an error of a few roundings.
Value exp_of_nonpositive(const Value& x);

}  // namespace fibril::ir
