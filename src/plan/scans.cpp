#include "plan/scans.hpp"

#include <algorithm>

#include "plan/algebra.hpp"
#include "plan/members.hpp"
#include "plan/one_value.hpp"
#include "plan/selections.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;

/// Estimated, for each entry and node of the formula.
constexpr double kNodeCycles = 0.15;

class ScanPlanner {
 public:
  explicit ScanPlanner(Draft& draft) : draft_(draft) {}

  Route run(Goal goal) {
    goal.expr = !goal.expr->scans ? goal.expr : transform(goal.expr, [&](const Expr& node) {
      return node->kind == Kind::Select ? store_selection(draft_, node, goal.indices, route_)
                                        : node;
    });
    const bool is_made =
        !route_.steps.empty() && goal.expr->kind == Kind::Access &&
        goal.expr->id == route_.tensor &&
        same_expr(goal.expr, lang::make_access(route_.tensor, goal.expr->dtype, goal.indices));
    route_.tensor = is_made ? route_.tensor : store(goal);
    return std::move(route_);
  }

 private:
  int store(Goal goal) {
    const Expr scan = outermost_scan(goal.expr);
    const bool fuses = scan && scan->free == IndexSet(goal.indices) && is_element_wise(goal.expr);
    if (fuses) {
      return add_scan(goal, scan);
    }
    goal.expr = merge_reductions(store_scans(goal.expr, goal.indices));
    const Route rest = best_route(draft_, goal);
    route_.steps.insert(route_.steps.end(), rest.steps.begin(), rest.steps.end());
    route_.cycles += rest.cycles;
    return rest.tensor;
  }

  /// One that no reduction or subscript holds.
  static Expr outermost_scan(const Expr& expr) {
    if (is_scan(*expr)) {
      return expr;
    }
    const auto found = std::ranges::find_if(
        expr->operands, [](const Expr& operand) { return outermost_scan(operand) != nullptr; });
    return expr->kind == Kind::Call && found != expr->operands.end() ? outermost_scan(*found)
                                                                     : nullptr;
  }

  [[nodiscard]] bool is_sparse(const Expr& expr) const {
    return expr->kind == Kind::Access && draft_.plan.types[expr->id].sparse;
  }

  /// Whether the work around the scans can neither fail nor gain from sparsity. Its reductions will
  /// be stored.
  [[nodiscard]] bool is_element_wise(const Expr& expr) const {
    if (is_scan(*expr)) {
      return true;
    }
    if (expr->kind != Kind::Call) {
      return !expr->can_fail && !is_sparse(expr);
    }
    return !fails_itself(*expr) && std::ranges::all_of(expr->operands, [&](const Expr& operand) {
      return is_element_wise(operand);
    });
  }

  /// A dense copy of `expr`, with the modes that `order` has in that order and last.
  Expr stored(const Expr& expr, const std::vector<int>& order) {
    std::vector<int> modes = (expr->free - IndexSet(order)).items();
    std::ranges::copy_if(order, std::back_inserter(modes),
                         [&](int index) { return expr->free.contains(index); });
    const Format format = Format::row_major(static_cast<int>(modes.size()));
    int tensor = store({expr, modes, format});
    if (draft_.plan.tensors[tensor].stored_format() != format) {
      const Conversion conversion = draft_.conversion(tensor, format);
      route_.steps.emplace_back(conversion);
      tensor = conversion.tensor;
    }
    return lang::make_access(tensor, expr->dtype, modes);
  }

  Expr store_scans(const Expr& expr, const std::vector<int>& order) {
    if (is_scan(*expr)) {
      return stored(expr, order);
    }
    return expr->scans ? map_operands(
                             expr, [&](const Expr& operand) { return store_scans(operand, order); })
                       : expr;
  }

  /// Stores the largest parts of a scan's operand that are sparse or may fail, so that they keep
  /// their meaning, and all its loops.
  Expr prepare(const Expr& expr, const std::vector<int>& order) {
    bool has_sparse = false;
    const auto look = [&](const auto& self, const Expr& node) -> void {
      has_sparse = has_sparse || is_sparse(node);
      for (const Expr& operand : node->kind == Kind::Call ? node->operands : std::vector<Expr>()) {
        self(self, operand);
      }
    };
    look(look, expr);
    if (has_sparse || expr->can_fail || is_scan(*expr) || expr->kind == Kind::Reduce ||
        is_pinned_reduction(expr)) {
      return stored(expr, order);
    }
    return expr->kind == Kind::Call
               ? map_operands(expr, [&](const Expr& operand) { return prepare(operand, order); })
               : expr;
  }

  Expr prepare_around(const Expr& expr, const Expr& scan, const Expr& prepared,
                      const std::vector<int>& order) {
    if (expr == scan) {
      return prepared;
    }
    if (expr->kind != Kind::Call || is_pinned_reduction(expr)) {
      return prepare(expr, order);
    }
    return map_operands(
        expr, [&](const Expr& operand) { return prepare_around(operand, scan, prepared, order); });
  }

  int add_scan(const Goal& goal, const Expr& scan) {
    const bool is_wanted = goal.format && goal.format->is_dense();
    const Storage storage =
        dense_storage(draft_, goal.indices, is_wanted ? goal.format : std::nullopt);
    Nest nest{.indices = goal.indices};
    for (const LevelFormat& level : storage.format.levels) {
      nest.outer.push_back(goal.indices[level.mode]);
    }
    nest.scan =
        map_operands(scan, [&](const Expr& operand) { return prepare(operand, nest.outer); });
    nest.body = prepare_around(goal.expr, scan, nest.scan, nest.outer);
    nest.useful_entries = draft_.volume(goal.indices);
    nest.cycles = nest.useful_entries * count_nodes(nest.body) * kNodeCycles;
    nest.tensor = draft_.add_tensor(
        storage, {.dtype = nest.body->dtype, .fill = Scalar(0).cast(nest.body->dtype)});
    route_.steps.emplace_back(nest);
    route_.cycles += nest.cycles;
    return nest.tensor;
  }

  Draft& draft_;
  Route route_;
};

}  // namespace

Route route_with_scans(Draft& draft, const Goal& goal) {
  return ScanPlanner(draft).run(goal);
}

}  // namespace fibril::plan
