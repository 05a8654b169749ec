// The functions of real numbers, on whole vectors. The cheap ones are plain arithmetic, and the
// others call SLEEF.

#pragma once

#include "base/op.hpp"
#include "ir/builder.hpp"

namespace fibril::ir {

/// Starts the name of a `Call` of SLEEF, such as "vector log". It takes any number of lanes.
inline constexpr std::string_view kVectorCall = "vector ";

Value call_vector(Builder& builder, std::string_view function, std::vector<Value> arguments);

/// Whether `op` on `dtype` is one library call per lane.
bool calls_library(Op op, DType dtype);

/// Emits a transcendental function of one float32 or float64.
Value emit_function(Builder& builder, Op op, const Value& x);

/// `magnitude`, which is not negative, with the sign of `like`.
Value with_sign_of(const Value& magnitude, const Value& like);

/// The nearest whole number, and the even one of two.
Value round_to_even(const Value& x);

/// exp(x) for x of at most 0, in two thirds of the instructions: 0 from about the subnormal numbers
/// down, 1 at 0, and with an error of a few roundings.
Value exp_of_nonpositive(const Value& x);

}  // namespace fibril::ir
