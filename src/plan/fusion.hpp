#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

/// What keeps a large statement's bits the same for several readers.
enum class Sharing : std::uint8_t {
  Pin,    ///< each reader computes it, in one fixed order
  Store,  ///< likewise if it is element-wise, and else it is stored
  Plain,  ///< the same with no pins, for targets that regroup no element-wise work
};

struct Fusion {
  /// The statements that must be stored, in order, with all others written into their readers.
  /// Each reduction gets indices of its own. Statements that no output needs are left out.
  std::vector<lang::Statement> stored;
  bool pins_reductions = false;
};

Fusion fuse_statements(Draft& draft, const std::vector<lang::Statement>& statements,
                       Sharing sharing);

}  // namespace fibril::plan
