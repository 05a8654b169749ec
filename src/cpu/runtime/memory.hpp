#pragma once

// Results that cannot fit are refused before any of them is allocated.

#include "cpu/runtime/call.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// The shape of a tensor that a step makes.
Shape result_shape(const plan::Plan& plan, int tensor, const Call& call);

/// `out`, or if that is null a new tensor whose values are not yet set.
Tensor dense_result(const plan::Plan& plan, int tensor, const Call& call, const Tensor* out);

/// For `Call::patterns`. To make one takes as long as a small nest does.
std::vector<std::shared_ptr<const Pattern>> small_patterns(const plan::Plan& plan,
                                                           const Call& call);

void require_room_for_dense(const plan::Plan& plan, int tensor, const Shape& shape);

/// Adds to the refusal of a result in the format asked for that it fits as it was computed.
[[noreturn]] void refuse_conversion(const plan::Plan& plan, const plan::Conversion& conversion,
                                    const Tensor& source, const Error& cause);

/// Refuses a sparse result of `bytes`, or of more if the count was cut short.
[[noreturn]] void refuse_sparse(const plan::Plan& plan, int tensor, const Shape& shape,
                                double entries, double bytes, bool is_exact);

}  // namespace fibril::cpu
