#pragma once

#include "lang/check.hpp"

namespace fibril::lang {

Specials specials_of(const Scalar& value);

/// Scans the stored values and the fill.
Specials specials_of(const Tensor& tensor);

/// What `expr` may hold, if no arithmetic on finite values overflows.
Specials specials_of(const Expr& expr, const std::vector<TensorType>& tensors);

}  // namespace fibril::lang
