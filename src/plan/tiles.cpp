#include "plan/tiles.hpp"

#include <algorithm>

namespace fibril::plan {
namespace {

using lang::Kind;

class Tiler {
 public:
  Tiler(Plan& plan, const TiledNest& first, const std::vector<double>& lengths) : plan_(plan) {
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
      const int whole = first.indices[axis];
      const auto index = static_cast<int>(plan.indices.size());
      const auto length = static_cast<std::int64_t>(lengths[axis]);
      const std::string name = plan.indices[whole].name;
      plan.indices.push_back({name, index});
      plan.extents.push_back(length);
      const int origin =
          add_tensor({.name = "first_" + name}, {.dtype = DType::Int64, .fill = std::int64_t{0}});
      region_.axes.push_back({whole, index, origin, length});
    }
  }

  void add(TiledNest member, FunctionRef<bool(int)> is_kept) {
    member_ = &member;
    rewritten_.clear();
    Nest& nest = member.nest;
    const std::vector<int> modes = member.result_modes();
    const auto tile_result = [&](int& tensor) {
      const int whole = std::exchange(tensor, tile_of(tensor, modes));
      if (is_kept(whole)) {
        region_.results.push_back({whole, tensor, modes});
      }
    };
    rewrite_in_place(nest.body);
    rewrite_in_place(nest.scan);
    tile_result(nest.tensor);
    for (Store& companion : nest.companions) {
      rewrite_in_place(companion.value);
      tile_result(companion.tensor);
    }
    if (std::optional<Product>& product = nest.product) {
      for (Expr* part : {&product->sum, &product->a, &product->b}) {
        rewrite_in_place(*part);
      }
      for (std::vector<int>* indices : {&product->batch, &product->rows, &product->columns}) {
        rename(*indices);
      }
    }
    rename(nest.indices);
    rename(nest.outer);
    nest.split_index = -1;
    for (auto& [index, loop] : std::exchange(nest.loops, {})) {
      nest.loops[renamed(index)] = std::move(loop);
    }
    region_.steps.emplace_back(std::move(nest));
  }

  Region take() { return std::move(region_); }

 private:
  int add_tensor(Storage storage, const lang::TensorType& type) {
    storage.pattern = static_cast<int>(plan_.tensors.size());
    plan_.tensors.push_back(std::move(storage));
    plan_.types.push_back(type);
    return plan_.tensors.back().pattern;
  }

  /// The tensor that stands for a tile's part of `whole`.
  int tile_of(int whole, const std::vector<int>& modes) {
    const auto [place, is_new] = tiles_.try_emplace({whole, modes}, -1);
    if (is_new) {
      Storage storage = plan_.tensors[whole];
      storage.constant = false;
      for (std::size_t axis = 0; axis < modes.size(); ++axis) {
        if (const int mode = modes[axis]; mode >= 0) {
          const auto level = std::ranges::find(storage.format.levels, mode, &LevelFormat::mode);
          storage.sizes[mode] = storage.levels[level - storage.format.levels.begin()].fanout =
              static_cast<double>(region_.axes[axis].length);
          if (!storage.indices.empty()) {
            storage.indices[mode] = region_.axes[axis].index;
          }
        }
      }
      place->second = add_tensor(std::move(storage), lang::TensorType(plan_.types[whole]));
    }
    return place->second;
  }

  [[nodiscard]] const Region::Axis* axis_of(int index) const {
    const auto found = std::ranges::find(member_->indices, index);
    return found == member_->indices.end() ? nullptr
                                           : &region_.axes[found - member_->indices.begin()];
  }

  [[nodiscard]] int renamed(int index) const {
    const Region::Axis* axis = axis_of(index);
    return axis != nullptr ? axis->index : index;
  }

  void rename(std::vector<int>& indices) const {
    std::ranges::transform(indices, indices.begin(), [&](int index) { return renamed(index); });
  }

  void rewrite_in_place(Expr& expr) { expr = expr ? rewrite(expr) : expr; }

  /// Nodes keep their identity, by which a product finds its sum.
  Expr rewrite(const Expr& expr) {
    if (!rewritten_.contains(expr)) {
      rewritten_[expr] = rewrite_node(expr);
    }
    return rewritten_[expr];
  }

  Expr rewrite_node(const Expr& expr) {
    if (const Region::Axis* axis = expr->kind == Kind::Index ? axis_of(expr->id) : nullptr) {
      return lang::make_call(
          Op::Add, DType::Int64,
          {lang::make_index(axis->index), lang::make_access(axis->origin, DType::Int64, {})});
    }
    if (expr->kind != Kind::Access) {
      return map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
    }
    const std::vector<int> modes = member_->modes_of(*expr);
    if (std::ranges::max(modes) < 0) {
      return expr;
    }
    lang::Node node = *expr;
    const bool is_known = tiles_.contains({node.id, modes});
    node.id = tile_of(node.id, modes);
    if (!is_known) {
      region_.operands.push_back({expr->id, node.id, modes});
    }
    for (std::size_t axis = 0; axis < modes.size(); ++axis) {
      if (modes[axis] >= 0) {
        node.operands[modes[axis]] = lang::make_index(region_.axes[axis].index);
      }
    }
    return make(std::move(node));
  }

  Plan& plan_;
  Region region_;
  std::map<std::pair<int, std::vector<int>>, int> tiles_;
  const TiledNest* member_ = nullptr;
  std::map<Expr, Expr> rewritten_;
};

}  // namespace

int mode_of(const lang::Node& access, int index) {
  const auto found = std::ranges::find_if(access.operands, [&](const Expr& subscript) {
    return subscript->kind == Kind::Index && subscript->id == index;
  });
  return found == access.operands.end() ? -1 : static_cast<int>(found - access.operands.begin());
}

std::vector<int> TiledNest::modes_of(const lang::Node& access) const {
  std::vector<int> modes(indices.size());
  std::ranges::transform(indices, modes.begin(), [&](int index) { return mode_of(access, index); });
  return modes;
}

std::vector<int> TiledNest::result_modes() const {
  return modes_of(*lang::make_access(nest.tensor, nest.body->dtype, nest.indices));
}

Region make_region(Plan& plan, std::vector<TiledNest> members, const std::vector<double>& lengths,
                   FunctionRef<bool(int)> is_kept) {
  Tiler tiler(plan, members[0], lengths);
  for (TiledNest& member : members) {
    tiler.add(std::move(member), is_kept);
  }
  return tiler.take();
}

}  // namespace fibril::plan
