#pragma once

#include "lang/sparsity.hpp"
#include "levels/level.hpp"
#include "plan/plan.hpp"

namespace fibril::plan {

/// The subscript of `access` at one level of its tensor.
const Expr& subscript_at(const Plan& plan, const lang::Node& access, int level);

/// How an affine subscript rises with `index`, if it does.
std::optional<Slope> slope_of(const Expr& subscript, int index);

/// The part of such a subscript above its divisor.
Expr numerator_of(const Expr& subscript);

inline const levels::Type& type_at(const Storage& storage, int level) {
  return levels::type_of(storage.format.levels[level].kind);
}

/// Whether a level holds only some coordinates, in whatever way.
inline bool is_compressed(const Storage& storage, int level) {
  return !type_at(storage, level).is_full;
}

/// The levels down to the last compressed one.
int sparse_depth(const Format& format);

std::vector<Cursor> find_cursors(const Plan& plan, const Expr& body);

/// The cursor of a sparse access.
int cursor_of(const Plan& plan, const std::vector<Cursor>& cursors, const lang::Node& access);

/// What must hold for an expression with this support to differ from its fill.
Condition condition_of(const Plan& plan, const std::vector<Cursor>& cursors,
                       const lang::Support& support);

/// Whether `condition` cannot hold without `cursor`.
bool requires_cursor(const Condition& condition, int cursor);

std::vector<lang::Test> tests_in(const Condition& condition);

bool mentions(const Condition& condition, int cursor);

}  // namespace fibril::plan
