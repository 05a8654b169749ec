#pragma once

#include "lang/check.hpp"

namespace fibril::lang {

struct Type {
  DType dtype;
  bool weak;
  /// Of a weak number whose size nothing checks, such as an index.
  bool is_unbounded = false;
};

/// NumPy 2: a weak number takes the other's type, unless it is of a higher kind. An unbounded
/// one takes no type in which it might overflow.
Type promote_types(Type a, Type b);

/// The type in which values of `dtype` are summed or multiplied up.
DType accumulator_for(DType dtype);

/// On bool, arithmetic is logic.
Op logical_form(Op op);

/// The body of a statement whose extents are known, with a type on every node, a cast wherever
/// one changes, and the fit of every subscript. `dtype` converts the tensors that it reads.
Expr infer_types(const Program& program, const Expr& body, std::optional<DType> dtype,
                 Checked& checked);

}  // namespace fibril::lang
