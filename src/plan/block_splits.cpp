#include "plan/block_splits.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// By index, the side of the blocks along it. Empty if they differ, or some operand is in the way.
std::map<int, std::int64_t> find_sides(const Plan& plan, const Expr& expr) {
  std::map<int, std::int64_t> sides;
  IndexSet of_others;  // those of other sparse operands
  bool suits = !expr->scans && !expr->can_fail && !plan.exact_extents;
  visit(expr, [&](const Expr& node) {
    suits = suits && !is_call(node, Op::Pin);
    if (node->kind != Kind::Access || !plan.types[node->id].sparse) {
      return;
    }
    const Storage& storage = plan.tensors[node->id];
    if (!storage.blocks || !storage.is_blocked()) {
      of_others |= node->free;
      return;
    }
    // A constant is repacked once instead.
    suits = suits && !storage.constant && storage.blocks->divide_shape &&
            node->free.items().size() == 2;
    for (int mode = 0; suits && mode < 2; ++mode) {
      const std::int64_t side = storage.blocks->sides[mode];
      suits = node->fits[mode] == Fit::Exact &&
              sides.emplace(node->operands[mode]->id, side).first->second == side;
    }
  });
  const auto is_shared = [&](const auto& entry) { return of_others.contains(entry.first); };
  const bool has_room = plan.indices.size() + 2 * sides.size() < IndexSet::kCapacity;
  return suits && has_room && std::ranges::none_of(sides, is_shared) ? sides : decltype(sides)();
}

class BlockSplitter {
 public:
  BlockSplitter(Draft& draft, const std::map<int, std::int64_t>& sides) : draft_(draft) {
    Plan& plan = draft.plan;
    for (const auto& [whole, side] : sides) {
      const Index source = plan.indices[whole];
      const auto outer = static_cast<int>(plan.indices.size());
      plan.indices.push_back({source.name + "_block", outer, source.exact});
      plan.indices.push_back({source.name + "_within", outer + 1, true});
      plan.extents.insert(plan.extents.end(), {ceil_divide(plan.extents[whole], side), side});
      splits_[whole] = plan.splits.emplace_back(source.origin, outer, outer + 1, side);
    }
  }

  Route run(const Goal& goal) {
    const std::vector<int> indices = split(goal.indices);
    const auto row_major = [](const std::vector<int>& modes) {
      return Format::uniform(LevelKind::Dense, static_cast<int>(modes.size()));
    };
    Route route = best_route(draft_, {rewrite(goal.expr), indices, row_major(indices), true});
    for (const auto& [source, view] : views_) {
      route.steps.insert(route.steps.begin(), Conversion{source, view, Conversion::Kind::Blocks});
    }
    if (draft_.plan.tensors[route.tensor].format != row_major(indices)) {
      route.cycles = HUGE_VAL;
    } else if (indices != goal.indices) {
      std::vector<double> sizes(goal.indices.size());
      std::ranges::transform(goal.indices, sizes.begin(),
                             [&](int index) { return draft_.extent(index); });
      Storage storage =
          estimate_storage(row_major(goal.indices), sizes, draft_.volume(goal.indices));
      storage.indices = goal.indices;
      const int joined = draft_.add_tensor(std::move(storage), draft_.plan.types[route.tensor]);
      route.steps.emplace_back(
          Conversion{std::exchange(route.tensor, joined), joined, Conversion::Kind::Join});
    }
    return route;
  }

 private:
  [[nodiscard]] std::vector<int> split(const std::vector<int>& indices) const {
    std::vector<int> parts;
    for (const int index : indices) {
      if (const auto found = splits_.find(index); found != splits_.end()) {
        parts.insert(parts.end(), {found->second.outer, found->second.inner});
      } else {
        parts.push_back(index);
      }
    }
    return parts;
  }

  int view_of(int tensor, const BlockSides& sides) {
    if (!views_.contains(tensor)) {
      const Storage& matrix = draft_.plan.tensors[tensor];
      const auto rows = static_cast<double>(sides[0]);
      const auto columns = static_cast<double>(sides[1]);
      Storage view = estimate_storage(
          Format::parse("dsdd", 4),
          {std::ceil(matrix.sizes[0] / rows), std::ceil(matrix.sizes[1] / columns), rows, columns},
          matrix.entries());
      view.levels[1] = {matrix.levels[1].fanout / columns, matrix.levels[1].skew};
      view.bounds[1] = view.coordinates[1] = matrix.bounds[1];
      views_[tensor] = draft_.add_tensor(std::move(view), draft_.plan.types[tensor]);
    }
    return views_[tensor];
  }

  Expr rewrite(const Expr& expr) {
    if (expr->kind == Kind::Index && splits_.contains(expr->id)) {
      const IndexSplit& own = splits_[expr->id];
      const Expr corner = lang::make_call(
          Op::Multiply, DType::Int64, {lang::make_literal(own.side), lang::make_index(own.outer)});
      return lang::make_call(Op::Add, DType::Int64, {corner, lang::make_index(own.inner)});
    }
    if (expr->kind == Kind::Access && draft_.plan.tensors[expr->id].is_blocked()) {
      const IndexSplit& row = splits_[expr->operands[0]->id];
      const IndexSplit& column = splits_[expr->operands[1]->id];
      return lang::make_access(view_of(expr->id, {row.side, column.side}), expr->dtype,
                               {row.outer, column.outer, row.inner, column.inner});
    }
    lang::Node node = *map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
    node.indices = split(node.indices);
    for (std::size_t mode = 0; mode < node.fits.size(); ++mode) {
      if (node.operands[mode]->kind != Kind::Index) {
        node.fits[mode] = std::max(node.fits[mode], Fit::Inside);
      }
    }
    return make(std::move(node));
  }

  Draft& draft_;
  std::map<int, IndexSplit> splits_;
  std::map<int, int> views_;
};

}  // namespace

std::optional<Route> route_through_blocks(Draft& draft, const Goal& goal) {
  const std::map<int, std::int64_t> sides = find_sides(draft.plan, goal.expr);
  if (sides.empty()) {
    return std::nullopt;
  }
  draft.start_search();
  return BlockSplitter(draft, sides).run(goal);
}

}  // namespace fibril::plan
