// The statements of a region, before they are cut into tiles.

#pragma once

#include "plan/draft.hpp"

namespace fibril::plan {

struct Member {
  int tensor = 0;
  std::vector<int> indices;
  Expr body;
  std::vector<int> axes;  ///< by axis of the region, the index that runs along it
  IndexSet columns;       ///< those along its reduced axis, if it has one

  [[nodiscard]] Expr result() const { return lang::make_access(tensor, body->dtype, indices); }

  /// By axis, the mode of `access` that is cut there, or -1. The reduced axis is not among them.
  [[nodiscard]] std::vector<int> modes_of(const lang::Node& access) const;
  [[nodiscard]] int column_mode_of(const lang::Node& access) const;
};

/// The members in the order of `Region`'s phases, over whole tensors.
struct Phases {
  std::vector<Member> first;
  std::vector<Member> each;
  std::vector<Member> last;
  std::vector<Region::State> states;
};

/// That of a dense tensor with these indices, by default in row-major order.
Storage dense_storage(const Draft& draft, const std::vector<int>& indices,
                      const std::optional<Format>& format = std::nullopt);

/// `indices`, which are by mode, in the order of the levels of `format`.
std::vector<int> by_level(const std::vector<int>& indices, const Format& format);

/// Whether loops over `around` and over the reductions in `expr` meet each entry of `read` once.
bool meets_once(const Expr& expr, const Expr& read, const IndexSet& around);

/// Whether `expr` can be computed on any range of `index`, given its operands' parts there.
bool is_separable(const Expr& expr, int index);

}  // namespace fibril::plan
