// Cuts a region's reductions into windows, with running totals that go from one to the next.

#pragma once

#include "plan/draft.hpp"
#include "plan/members.hpp"

namespace fibril::plan {

/// Follows `index` of one member through the tensors that the members hand each other, and sets
/// their `columns`. Returns whether all can be cut there, and no result that is kept has it.
bool mark_columns(std::vector<Member>& members, std::size_t owner, int index,
                  FunctionRef<bool(int)> is_kept);

struct Totals {
  Phases phases;
  bool rescales = false;  ///< whether some follow a running maximum
};

/// The members, for columns that come in up to `windows` windows. None if a column's value needs a
/// total of all columns, in any way but that of a softmax:
///
///   m = max(j, x(j));  t = sum(j, exp(x(j) - m) * y(j))
///
/// There each window uses the maximum so far, and t is rescaled when that rises.
std::optional<Totals> with_running_totals(Draft& draft, const std::vector<Member>& members,
                                          double windows, FunctionRef<bool(int)> is_kept);

}  // namespace fibril::plan
