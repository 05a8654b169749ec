#include "plan/members.hpp"

#include <algorithm>

namespace fibril::plan {
namespace {

using lang::Kind;

/// The mode of `access` whose subscript is `index` itself, or -1.
int mode_of(const lang::Node& access, int index) {
  const auto found = std::ranges::find_if(access.operands, [&](const Expr& subscript) {
    return subscript->kind == Kind::Index && subscript->id == index;
  });
  return found == access.operands.end() ? -1 : static_cast<int>(found - access.operands.begin());
}

}  // namespace

std::vector<int> Member::modes_of(const lang::Node& access) const {
  std::vector<int> modes(axes.size());
  std::ranges::transform(axes, modes.begin(), [&](int index) { return mode_of(access, index); });
  return modes;
}

int Member::column_mode_of(const lang::Node& access) const {
  const std::vector<int> used = (access.free & columns).items();
  return used.empty() ? -1 : mode_of(access, used[0]);
}

Storage dense_storage(const Draft& draft, const std::vector<int>& indices,
                      const std::optional<Format>& format) {
  std::vector<double> sizes(indices.size());
  std::ranges::transform(indices, sizes.begin(), [&](int index) { return draft.extent(index); });
  Storage storage =
      estimate_storage(format.value_or(Format::row_major(static_cast<int>(indices.size()))), sizes,
                       draft.volume(indices));
  storage.indices = indices;
  return storage;
}

std::vector<int> by_level(const std::vector<int>& indices, const Format& format) {
  std::vector<int> order(format.levels.size());
  std::ranges::transform(format.levels, order.begin(),
                         [&](const LevelFormat& level) { return indices[level.mode]; });
  return order;
}

bool meets_once(const Expr& expr, const Expr& read, const IndexSet& around) {
  if (expr == read) {
    return around == read->free;
  }
  return expr->kind != Kind::Access && !is_call(expr, Op::Where) && !is_call(expr, Op::Pin) &&
         std::ranges::any_of(expr->operands, [&](const Expr& operand) {
           return meets_once(operand, read, around | IndexSet(expr->indices));
         });
}

bool is_separable(const Expr& expr, int index) {
  bool separable = true;
  visit(expr, [&](const Expr& node) {
    separable = separable && (node->kind != Kind::Extent || node->id != index);
    if (node->kind != Kind::Access || !node->free.contains(index)) {
      return;
    }
    const int mode = mode_of(*node, index);
    const auto uses = [&](const Expr& subscript) { return subscript->free.contains(index); };
    separable = separable && mode >= 0 && node->fits[mode] == lang::Fit::Exact &&
                std::ranges::count_if(node->operands, uses) == 1;
  });
  return separable;
}

}  // namespace fibril::plan
