#pragma once

#include <set>

#include "plan/draft.hpp"

namespace fibril::plan {

/// What keeps a large statement's bits the same for several readers.
enum class Sharing : std::uint8_t {
  Pin,    ///< each reader computes it, in one fixed order
  Lean,   ///< the same, also for one that is only large if it is stored dense
  Store,  ///< it is stored
  Plain,  ///< each reader computes it if it is element-wise, for targets that regroup no such work
};

struct Fusion {
  /// The statements that must be stored, in order, with all others written into their readers.
  /// Each reduction gets indices of its own. Statements that no output needs are left out.
  std::vector<lang::Statement> stored;
  bool recomputes = false;  ///< whether some statement went into several readers
};

/// The tensors in `kept` are needed whole.
Fusion fuse_statements(Draft& draft, const std::vector<lang::Statement>& statements,
                       const std::set<int>& kept, Sharing sharing);

}  // namespace fibril::plan
