// What a read outside a statement's result gives. It never depends on the operands' formats.

#pragma once

#include <map>
#include <set>

#include "lang/check.hpp"

namespace fibril::lang {

/// The statements that are read outside their bounds, and depend on an input whose fill is not 0.
/// All others are padded with 0.
std::set<int> padded_with_fills(const Program& program, std::span<const Statement> statements,
                                const Checked& checked);

/// By statement's tensor: the fill that it would have if every input were sparse.
std::map<int, Scalar> fills_if_sparse(const Program& program, std::span<const Statement> statements,
                                      Checked& checked);

/// `value` where the padded subscripts of `access` lie inside the result of `statement`, and
/// `outside` elsewhere.
Expr where_inside(const Node& access, const Statement& statement, const Expr& value,
                  const Scalar& outside);

}  // namespace fibril::lang
