#include "plan/tiles.hpp"

#include <algorithm>
#include <set>

#include "plan/algebra.hpp"
#include "plan/in_place.hpp"
#include "plan/loop_order.hpp"
#include "plan/passes.hpp"
#include "plan/scans.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;
using Role = Region::Role;

/// `format` with `mode` innermost.
Format with_innermost(Format format, int mode) {
  std::ranges::stable_partition(format.levels,
                                [&](const LevelFormat& level) { return level.mode != mode; });
  return format;
}

/// `expr` where `mask` is open.
Expr opened(const Expr& expr, const Region::Mask& mask) {
  if (is_call(expr, Op::Where) && same_expr(expr->operands[0], mask.condition)) {
    return expr->operands[mask.opens_when ? 1 : 2];
  }
  return map_operands(expr, [&](const Expr& operand) { return opened(operand, mask); });
}

class Tiler {
 public:
  Tiler(Draft& draft, Tiling tiling, FunctionRef<bool(int)> is_kept)
      : draft_(draft),
        plan_(draft.plan),
        rows_(tiling.rows),
        lanes_(tiling.has_lanes ? tiling.rows : -1),
        is_kept_(is_kept) {
    region_.axes = std::move(tiling.axes);
    region_.mask = std::move(tiling.mask);
    is_reduced_ = region_.axes.back().role == Role::Reduced;
    for (Region::Axis& axis : region_.axes) {
      const std::string name = plan_.indices[axis.whole].name;
      axis.index = static_cast<int>(plan_.indices.size());
      // A mask shortens even a window that could hold all the columns.
      const bool is_whole =
          axis.length == plan_.extents[axis.whole] && (axis.role != Role::Reduced || !region_.mask);
      plan_.indices.push_back({name, axis.index, plan_.indices[axis.whole].exact && is_whole});
      plan_.extents.push_back(axis.length);
      axis.origin = draft.add_tensor({.name = "first_" + name},
                                     {.dtype = DType::Int64, .fill = std::int64_t{0}});
      varying_[axis.origin] = variation_along(axis);
    }
  }

  void run(const Phases& phases) {
    for (const Member& member : phases.first) {
      add(member, region_.first);
    }
    for (const Region::State& state : phases.states) {
      varying_[tiles_.at(state.tensor)] = Varies::ByTile;
    }
    for (const Member& member : phases.each) {
      const std::ptrdiff_t before = std::ssize(region_.steps);
      add(member, region_.steps);
      Member open = member;
      open.body = region_.mask ? opened(member.body, *region_.mask) : member.body;
      if (open.body != member.body) {
        add(open, region_.open_steps);
      } else if (region_.mask) {
        region_.open_steps.insert(region_.open_steps.end(), region_.steps.begin() + before,
                                  region_.steps.end());
      }
    }
    for (const Member& member : phases.last) {
      add(member, region_.last);
    }
    for (const Region::State& state : phases.states) {
      region_.states.push_back({tiles_.at(state.tensor), tiles_.at(state.next)});
    }
    for (std::vector<Step>* phase :
         {&region_.first, &region_.steps, &region_.open_steps, &region_.last}) {
      share_passes(plan_, *phase);
      store_while_reducing(plan_, *phase);
      for (Step& step : *phase) {
        if (auto* nest = std::get_if<Nest>(&step)) {
          nest->split_index = -1;
          nest->is_in_tile = true;
        }
      }
    }
    plan_.steps.emplace_back(std::move(region_));
  }

 private:
  /// How often a tensor's values change. A task is the tiles that run in order.
  enum class Varies : std::uint8_t { Never, ByTask, ByTile };

  [[nodiscard]] Varies variation_along(const Region::Axis& axis) const {
    const bool has_order = std::ranges::any_of(
        region_.axes, [](const Region::Axis& other) { return other.role != Role::Shared; });
    return axis.role == Role::Shared && has_order ? Varies::ByTask : Varies::ByTile;
  }

  void add(const Member& member, std::vector<Step>& phase) {
    member_ = &member;
    phase_ = &phase;
    const Expr result = member.result();
    const bool is_new = !tiles_.contains(member.tensor);
    const int tile = is_new ? add_tile(*result, true) : tiles_.at(member.tensor);
    tiles_[member.tensor] = tile;
    if (is_new && is_kept_(member.tensor)) {
      region_.results.push_back({member.tensor, tile, modes_of(*result)});
    }
    Goal goal{rewrite(member.body), plan_.tensors[tile].indices, plan_.tensors[tile].format};
    if (lanes_ >= 0 && !member.columns.empty() && &phase != &region_.last) {
      goal.expr = with_lanes(goal.expr, false);
    }
    goal.expr = goal.expr->scans ? with_state(goal, tile) : merge_reductions(goal.expr);
    store(goal, tile, phase);
    if (next_state_) {
      store(next_state_->first, next_state_->second, phase);
      next_state_.reset();
    }
  }

  /// Plans `goal`, and appends its steps to `phase`, or to an earlier one if they change less
  /// often.
  void store(const Goal& goal, int tensor, std::vector<Step>& phase) {
    std::vector<Step> steps = steps_for(goal);
    std::get<Nest>(steps.back()).tensor = tensor;
    for (Step& step : std::span(steps).first(steps.size() - 1)) {
      place(std::move(step), phase);
    }
    varying_[tensor] = &phase == &region_.first ? Varies::ByTask : Varies::ByTile;
    phase.push_back(std::move(steps.back()));
  }

  std::vector<Step> steps_for(const Goal& goal) {
    if (std::optional<Nest> product = as_product_in_place(draft_, goal)) {
      return {std::move(*product)};
    }
    std::vector<Step> steps = route_with_scans(draft_, goal).steps;
    Nest& nest = std::get<Nest>(steps.back());
    const Goal own{formula_of(nest), goal.indices, goal.format};
    std::vector<int> order = by_level(goal.indices, goal.format.value_or(Format()));
    std::optional<Candidate> loops;
    if (is_reduced_ && rows_ >= 0 && lanes_ < 0 && own.expr->reduces &&
        order.back() == region_.axes.back().index) {
      // A few rows each take a column of an operand while it is in the first-level cache. Windows
      // have any length, and a product that packs would have other code for each.
      std::ranges::stable_partition(order,
                                    [&](int index) { return index != region_.axes[rows_].index; });
      std::ranges::copy((IndexSet(loops_of(own)) - IndexSet(order)).items(),
                        std::back_inserter(order));
      loops = best_with_order(draft_, own, order);
    } else if (!own.expr->reduces && !nest.scan && nest.outer != order) {
      // The costs take a tile to be in the cache, but it is read or written only once, in memory.
      loops = best_with_order(draft_, own, order);
    }
    if (loops && loops->copies.empty()) {
      nest = std::move(loops->nest);
    }
    return steps;
  }

  void place(Step step, std::vector<Step>& phase) {
    const int tensor = results_of(step)[0];
    Varies varies = Varies::Never;
    for (const int operand : operands_of(step)) {
      varies = std::max(varies, varying_[operand]);
    }
    if (const auto* nest = std::get_if<Nest>(&step)) {
      plan_.tensors[tensor].indices = nest->indices;
      for (const Region::Axis& axis : region_.axes) {
        const bool runs_along =
            nest->loops.contains(axis.index) || std::ranges::count(nest->indices, axis.index) > 0;
        varies = runs_along ? std::max(varies, variation_along(axis)) : varies;
      }
    }
    varying_[tensor] = varies;
    std::vector<Step>& steps = varies == Varies::Never    ? plan_.steps
                               : varies == Varies::ByTask ? region_.first
                                                          : phase;
    if (std::ranges::none_of(steps,
                             [&](const Step& made) { return results_of(made)[0] == tensor; })) {
      steps.push_back(std::move(step));
    }
  }

  /// By axis, the mode of `access` that is cut there, or -1.
  [[nodiscard]] std::vector<int> modes_of(const lang::Node& access) const {
    std::vector<int> modes = member_->modes_of(access);
    if (is_reduced_) {
      modes.push_back(member_->column_mode_of(access));
    }
    return modes;
  }

  [[nodiscard]] const Region::Axis* axis_of(int index) const {
    if (member_->columns.contains(index)) {
      return &region_.axes.back();
    }
    const auto found = std::ranges::find(member_->axes, index);
    return found == member_->axes.end() ? nullptr : &region_.axes[found - member_->axes.begin()];
  }

  [[nodiscard]] int renamed(int index) const {
    const Region::Axis* axis = axis_of(index);
    return axis != nullptr ? axis->index : index;
  }

  /// The tensor that stands for a tile's part of what `access` reads, or makes.
  int add_tile(const lang::Node& access, bool is_made) {
    const Storage whole = plan_.tensors[access.id];
    const std::vector<int> modes = modes_of(access);
    std::vector<double> sizes = whole.sizes;
    Varies varies = Varies::Never;
    for (std::size_t axis = 0; axis < modes.size(); ++axis) {
      if (modes[axis] >= 0) {
        sizes[modes[axis]] = static_cast<double>(region_.axes[axis].length);
        varies = std::max(varies, variation_along(region_.axes[axis]));
      }
    }
    const bool has_lanes = is_made && lanes_ >= 0 && modes[lanes_] >= 0 && modes.back() >= 0;
    Storage storage = estimate_storage(
        has_lanes ? with_innermost(whole.format, modes[lanes_]) : whole.format, sizes, 1);
    storage.name = whole.name;
    storage.unit_mode = is_made ? storage.unit_mode : whole.unit_mode;
    for (const Expr& subscript :
         access.operands) {  // of an operand, they matter only if it is sparse
      storage.indices.push_back(renamed(subscript->id));
    }
    const int tile = draft_.add_tensor(std::move(storage), plan_.types[access.id]);
    varying_[tile] = varies;
    return tile;
  }

  Expr rewrite(const Expr& expr) {
    if (const Region::Axis* axis = expr->kind == Kind::Index ? axis_of(expr->id) : nullptr) {
      return lang::make_call(
          Op::Add, DType::Int64,
          {lang::make_index(axis->index), lang::make_access(axis->origin, DType::Int64, {})});
    }
    if (expr->kind != Kind::Access) {
      lang::Node node = *map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
      std::ranges::transform(node.indices, node.indices.begin(),
                             [&](int index) { return renamed(index); });
      node.id = is_scan(node) ? renamed(node.id) : node.id;
      return make(std::move(node));
    }
    const std::vector<int> modes = modes_of(*expr);
    lang::Node node = *expr;
    for (int mode = 0; mode < std::ssize(node.operands); ++mode) {
      Expr& subscript = node.operands[mode];
      subscript = std::ranges::count(modes, mode) > 0 ? lang::make_index(renamed(subscript->id))
                                                      : rewrite(subscript);
    }
    if (tiles_.contains(node.id)) {
      node.id = tiles_.at(node.id);
    } else if (std::ranges::max(modes) >= 0) {
      const auto is_same = [&](const Region::Part& part) {
        return part.whole == expr->id && part.modes == modes;
      };
      if (std::ranges::none_of(region_.operands, is_same)) {
        region_.operands.push_back({expr->id, add_tile(*expr, false), modes});
      }
      node.id = std::ranges::find_if(region_.operands, is_same)->tile;
    }
    return make(std::move(node));
  }

  /// Copies the operands' parts that vectors would have to gather. Those that a sum would widen
  /// again and again are widened first.
  Expr with_lanes(const Expr& expr, bool is_summed) {
    const Expr& access = is_call(expr, Op::Cast) ? expr->operands[0] : expr;
    if (access->kind != Kind::Access) {
      return map_operands(expr, [&](const Expr& operand) {
        return with_lanes(operand, is_summed || expr->kind == Kind::Reduce);
      });
    }
    if (std::ranges::count(region_.operands, access->id, &Region::Part::tile) == 0 ||
        std::ranges::count(access->fits, lang::Fit::Exact) != std::ssize(access->free.items())) {
      return expr;
    }
    lang::Node copy = *access;
    if (is_summed && expr != access && is_float(access->dtype) && is_float(expr->dtype)) {
      copy.id = widened(expr);
      copy.dtype = expr->dtype;
    }
    const auto lanes = std::ranges::find(copy.operands, region_.axes[lanes_].index,
                                         [](const Expr& subscript) { return subscript->id; });
    const auto mode = static_cast<int>(lanes - copy.operands.begin());
    if (lanes != copy.operands.end() && mode != plan_.tensors[copy.id].unit_mode) {
      const Format format = with_innermost(plan_.tensors[copy.id].format, mode);
      const Conversion conversion = draft_.conversion(copy.id, format);
      place(conversion, *phase_);
      copy.id = conversion.tensor;
    }
    return make_cast(make(std::move(copy)), expr->dtype);
  }

  int widened(const Expr& cast) {
    const Expr& access = cast->operands[0];
    const auto [known, is_new] = widened_.try_emplace({access->id, cast->dtype});
    if (is_new) {
      Goal goal{cast, {}, plan_.tensors[access->id].format};
      for (const Expr& subscript : access->operands) {
        goal.indices.push_back(subscript->id);
      }
      known->second = route_with_scans(draft_, goal);
    }
    for (const Step& step : known->second.steps) {
      place(step, *phase_);
    }
    return known->second.tensor;
  }

  /// A recurrence along the carried axis starts from the last values of the tile before.
  Expr with_state(const Goal& goal, int tile) {
    const Expr& scan = goal.expr;
    const auto carried = std::ranges::find(region_.axes, Role::Carried, &Region::Axis::role);
    if (carried == region_.axes.end() || !is_scan(*scan) || scan->id != carried->index) {
      return scan;
    }
    const auto mode = std::ranges::find(goal.indices, scan->id) - goal.indices.begin();
    Goal state{initial_of(*scan), goal.indices};
    state.expr = state.expr ? state.expr : lang::make_literal(Scalar(0).cast(scan->dtype));
    state.indices.erase(state.indices.begin() + mode);
    const Storage storage = dense_storage(draft_, state.indices);
    state.format = storage.format;
    const Region::State& added =
        region_.states.emplace_back(draft_.add_tensor(storage, plan_.types[tile]),
                                    draft_.add_tensor(storage, plan_.types[tile]));
    store(state, added.tensor, region_.first);
    varying_[added.tensor] = Varies::ByTile;

    lang::Node last = *lang::make_access(tile, scan->dtype, goal.indices);
    last.operands[mode] =
        lang::make_call(Op::Subtract, DType::Int64,
                        {lang::make_extent(scan->id), lang::make_literal(std::int64_t{1})});
    last.fits[mode] = lang::Fit::Inside;
    state.expr = make(std::move(last));
    next_state_ = {state, added.next};
    lang::Node started = *scan;
    started.operands = {scan->operands.front(),
                        lang::make_access(added.tensor, scan->dtype, state.indices),
                        scan->operands.back()};
    return make(std::move(started));
  }

  Draft& draft_;
  Plan& plan_;
  int rows_;
  int lanes_;  // the axis of the rows if vectors run along it, or else -1
  FunctionRef<bool(int)> is_kept_;
  bool is_reduced_ = false;
  Region region_;
  std::map<int, int> tiles_;  // by tensor that a member makes
  std::map<int, Varies> varying_;
  std::map<std::pair<int, DType>, Route> widened_;
  const Member* member_ = nullptr;
  std::vector<Step>* phase_ = nullptr;
  std::optional<std::pair<Goal, int>> next_state_;
};

}  // namespace

void add_region(Draft& draft, const Phases& phases, Tiling tiling, FunctionRef<bool(int)> is_kept) {
  Tiler(draft, std::move(tiling), is_kept).run(phases);
}

}  // namespace fibril::plan
