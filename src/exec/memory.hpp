#pragma once

// Results that cannot fit are refused before any of them is allocated.

#include "plan/plan.hpp"

namespace fibril::exec {

void require_room_for_dense(const plan::Plan& plan, const plan::Nest& nest, int tensor,
                            const Shape& shape);

/// Refuses a sparse result of `bytes`, or of more if the count was cut short.
[[noreturn]] void refuse_sparse(const plan::Plan& plan, const plan::Nest& nest, const Shape& shape,
                                double entries, double bytes, bool is_exact);

}  // namespace fibril::exec
