#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// Something to compute and store.
struct Goal {
  Expr expr;
  std::vector<int> indices;  ///< by mode
  std::optional<Format> format;
  bool is_output = false;      ///< whether the user sees its format
  bool may_use_tests = false;  ///< whether conditions on indices may count as structure
  std::optional<Scalar> fill;  ///< the only one with which those may make it sparse
};

/// Whether the goal would take at most half of memory if it were dense.
bool fits_dense(const Draft& draft, const Goal& goal);

/// Chooses how `nest`, whose outer loops and cursors are set, assembles its result: in the goal's
/// format if the loop order can, else in one that suits the order. Returns that storage.
Storage choose_result(Draft& draft, const Goal& goal, Nest& nest);

}  // namespace fibril::plan
