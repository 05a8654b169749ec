#pragma once

#include "lang/check.hpp"

namespace fibril::lang {

/// The body of a statement whose extents are known, with a type on every node, a cast wherever
/// one changes, and the fit of every subscript. `dtype` converts the tensors that it reads.
Expr infer_types(const Program& program, const Expr& body, std::optional<DType> dtype,
                 Checked& checked);

}  // namespace fibril::lang
