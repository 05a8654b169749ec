#include "plan/block_splits.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "plan/algebra.hpp"
#include "plan/scans.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// By index, the side of the blocks along it.
using Sides = std::map<int, std::int64_t>;

/// Empty if they differ, or some operand is in the way.
Sides find_sides(const Plan& plan, const Expr& expr) {
  Sides sides;
  IndexSet of_others;  // those of other sparse operands
  bool suits = !expr->scans && !expr->can_fail && !plan.exact_extents;
  visit(expr, [&](const Expr& node) {
    suits = suits && !is_call(node, Op::Pin);
    if (node->kind != Kind::Access || !plan.types[node->id].sparse) {
      return;
    }
    const Storage& storage = plan.tensors[node->id];
    if (!storage.blocks || !storage.blocks->are_stored) {
      of_others |= node->free;
      return;
    }
    suits = suits && storage.blocks->divide_shape && node->free.items().size() == 2;
    for (int mode = 0; suits && mode < 2; ++mode) {
      const std::int64_t side = storage.blocks->sides[mode];
      suits = node->fits[mode] == Fit::Exact &&
              sides.emplace(node->operands[mode]->id, side).first->second == side;
    }
  });
  const auto is_shared = [&](const auto& entry) { return of_others.contains(entry.first); };
  const bool has_room = plan.indices.size() + 2 * sides.size() < IndexSet::kCapacity;
  return suits && has_room && std::ranges::none_of(sides, is_shared) ? sides : Sides();
}

/// Whether the goal is a sparse matrix of whole blocks, and may be stored as one.
bool keeps_blocks(Draft& draft, const Goal& goal, const Sides& sides) {
  const std::vector<int>& indices = goal.indices;
  if (indices.size() != 2 || !sides.contains(indices[0]) || !sides.contains(indices[1])) {
    return false;
  }
  // Smaller blocks cost more to transpose than to turn into CSR, whose transpose is a view.
  constexpr std::int64_t kLeastToTranspose = 16;
  bool pays = goal.format || sides.at(indices[0]) * sides.at(indices[1]) >= kLeastToTranspose;
  visit(goal.expr, [&](const Expr& node) {
    pays |= node->kind == Kind::Access && draft.plan.tensors[node->id].is_blocked() &&
            node->operands[0]->id == indices[0];
  });
  return pays && draft.sparsity.of(goal.expr).support.is_sparse() &&
         (!goal.format ||
          *goal.format == blocked_format({sides.at(indices[0]), sides.at(indices[1])}));
}

/// Whether loops over blocks might beat some step: one that turns BSR into CSR at each call, or a
/// product with a vector, which fills no tile. A constant is repacked once.
bool may_gain(const Plan& plan, const Route& route) {
  return std::ranges::any_of(route.steps, [&](const Step& step) {
    const auto* nest = std::get_if<Nest>(&step);
    return (nest == nullptr || !nest->product || nest->product->columns.empty()) &&
           std::ranges::any_of(operands_of(step), [&](int operand) {
             return plan.tensors[operand].is_blocked() && !plan.tensors[operand].constant;
           });
  });
}

class BlockSplitter {
 public:
  BlockSplitter(Draft& draft, const Sides& sides) : draft_(draft) {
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

  /// A route to a row-major result, or to BSR. It costs infinitely much if loops cannot write that.
  Route run(const Goal& goal, bool is_dense) {
    std::vector<int> indices = split(goal.indices);
    if (!is_dense) {
      std::swap(indices[1], indices[2]);
    }
    const Format format = is_dense ? Format::row_major(indices.size()) : Format::parse("dsdd", 4);
    draft_.start_search();
    Route route = best_route(draft_, {merge_reductions(rewrite(goal.expr)), indices, format, true});
    for (const auto& [source, view] : views_) {
      route.steps.insert(route.steps.begin(), Conversion{source, view, Conversion::Kind::Blocks});
    }
    if (draft_.plan.tensors[route.tensor].format != format) {
      route.cycles = HUGE_VAL;
    } else if (indices != goal.indices) {
      const int joined = draft_.add_tensor(join(draft_.plan.tensors[route.tensor], goal.indices),
                                           draft_.plan.types[route.tensor]);
      route.steps.emplace_back(
          Conversion{std::exchange(route.tensor, joined), joined, Conversion::Kind::Join});
    }
    return route;
  }

 private:
  [[nodiscard]] Storage join(const Storage& parts, const std::vector<int>& indices) const {
    const bool is_dense = parts.format.is_dense();
    Storage storage =
        estimate_storage(is_dense ? Format::row_major(indices.size()) : Format::parse("csr", 2),
                         draft_.sizes(indices), parts.entries());
    storage.indices = indices;
    if (!is_dense) {
      storage.blocks = {{splits_.at(indices[0]).side, splits_.at(indices[1]).side}, true, true};
    }
    return storage;
  }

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
      view.bounds[1] = matrix.bounds[1];
      view.coordinates[1] = matrix.coordinates[1];
      for (const auto& [other, known] : views_) {
        view.pattern = draft_.plan.tensors[other].pattern == matrix.pattern
                           ? draft_.plan.tensors[known].pattern
                           : view.pattern;
      }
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

Route route_with_blocks(Draft& draft, const Goal& goal) {
  const Sides sides = draft.request.order.empty() ? find_sides(draft.plan, goal.expr) : Sides();
  const bool may_keep_blocks = keeps_blocks(draft, goal, sides);
  const bool is_element_wise = may_keep_blocks && !goal.expr->reduces;
  if (is_element_wise) {
    // That beats making the indices of CSR, which is then not planned at all.
    if (Route route = BlockSplitter(draft, sides).run(goal, false); route.cycles < HUGE_VAL) {
      return route;
    }
  }
  Route plain = route_with_scans(draft, goal);
  const bool is_dense =
      draft.plan.tensors[plain.tensor].format == Format::row_major(goal.indices.size());
  if (sides.empty() || is_element_wise || !(is_dense || may_keep_blocks) ||
      !may_gain(draft.plan, plain)) {
    return plain;
  }
  Route in_place = BlockSplitter(draft, sides).run(goal, is_dense);
  return std::move(in_place.cycles < plain.cycles ? in_place : plain);
}

}  // namespace fibril::plan
