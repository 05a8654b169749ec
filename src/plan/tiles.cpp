#include "plan/tiles.hpp"

#include <algorithm>

namespace fibril::plan {
namespace {

using lang::Kind;

class Tiler {
 public:
  Tiler(Plan& plan, const TiledNest& first, const std::vector<double>& lengths,
        std::optional<Region::Mask> mask)
      : plan_(plan) {
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
      add_axis(first.indices[axis], static_cast<std::int64_t>(lengths[axis]), Region::Role::Shared);
    }
    if (mask) {
      add_axis(mask->indices.back(), plan.extents[mask->indices.back()], Region::Role::Narrowed);
    }
    region_.mask = std::move(mask);
  }

  void add(TiledNest member, FunctionRef<bool(int)> is_kept) {
    member_ = &member;
    rewritten_.clear();
    copies_.clear();
    Nest& nest = member.nest;
    const std::vector<int> modes = member.result_modes();
    const auto tile_result = [&](int& tensor) {
      const int whole = std::exchange(tensor, tile_of(tensor, modes));
      if (is_kept(whole)) {
        region_.results.push_back({whole, tensor, modes});
      }
    };
    const Region::Axis* carried = nest.scan ? axis_of(nest.scan->id) : nullptr;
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
    if (carried != nullptr) {
      carry(nest, carried - region_.axes.data(), modes);
    }
    region_.steps.emplace_back(std::move(nest));
  }

  Region take() { return std::move(region_); }

 private:
  int add_index(std::string name, std::int64_t extent, std::optional<int> origin = std::nullopt) {
    const auto index = static_cast<int>(plan_.indices.size());
    plan_.indices.push_back({std::move(name), origin.value_or(index)});
    plan_.extents.push_back(extent);
    return index;
  }

  void add_axis(int whole, std::int64_t length, Region::Role role) {
    const std::string name = plan_.indices[whole].name;
    const int origin =
        add_tensor({.name = "first_" + name}, {.dtype = DType::Int64, .fill = std::int64_t{0}});
    region_.axes.push_back({whole, add_index(name, length), origin, length, role});
  }

  void carry(Nest& nest, std::size_t axis, const std::vector<int>& modes) {
    region_.axes[axis].role = Region::Role::Carried;
    const int state =
        add_tensor(plan_.tensors[nest.tensor], lang::TensorType(plan_.types[nest.tensor]));
    region_.states.push_back({nest.tensor, state, modes[axis]});
    lang::Node last = *lang::make_access(state, nest.body->dtype, nest.indices);
    last.operands[modes[axis]] = lang::make_literal(std::int64_t{0});
    last.fits[modes[axis]] = lang::Fit::Inside;
    nest.initial = make(std::move(last));
  }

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
    if (member_->narrowed && member_->narrowed->contains(index)) {
      return &region_.axes.back();
    }
    const auto found = std::ranges::find(member_->indices, index);
    return found == member_->indices.end() ? nullptr
                                           : &region_.axes[found - member_->indices.begin()];
  }

  /// A nest may have several loops along the narrowed axis, and each needs its own index.
  int renamed(int index) {
    const Region::Axis* axis = axis_of(index);
    if (axis == nullptr || axis->role != Region::Role::Narrowed) {
      return axis != nullptr ? axis->index : index;
    }
    if (!copies_.contains(index)) {
      copies_[index] = add_index(plan_.indices[index].name, axis->length, axis->index);
    }
    return copies_[index];
  }

  void rename(std::vector<int>& indices) {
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
          {lang::make_index(renamed(expr->id)), lang::make_access(axis->origin, DType::Int64, {})});
    }
    if (expr->kind != Kind::Access) {
      lang::Node node = *map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
      rename(node.indices);
      node.id = is_scan(node) ? renamed(node.id) : node.id;
      return make(std::move(node));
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
    for (const int mode : modes) {
      if (mode >= 0) {
        node.operands[mode] = lang::make_index(renamed(node.operands[mode]->id));
      }
    }
    return make(std::move(node));
  }

  Plan& plan_;
  Region region_;
  std::map<std::pair<int, std::vector<int>>, int> tiles_;
  const TiledNest* member_ = nullptr;
  std::map<Expr, Expr> rewritten_;
  std::map<int, int> copies_;
};

}  // namespace

int mode_of(const lang::Node& access, int index) {
  const auto found = std::ranges::find_if(access.operands, [&](const Expr& subscript) {
    return subscript->kind == Kind::Index && subscript->id == index;
  });
  return found == access.operands.end() ? -1 : static_cast<int>(found - access.operands.begin());
}

bool is_separable(const Plan& plan, const Nest& nest, int index) {
  bool separable = !nest.scan || nest.scan->id != index ||
                   (nest.body == nest.scan && nest.scan->kind == Kind::Recurrence);
  visit_values(nest, [&](const Expr& node) {
    separable = separable && (node->kind != Kind::Extent || node->id != index);
    if (node->kind != Kind::Access || !node->free.contains(index)) {
      return;
    }
    const int mode = mode_of(*node, index);
    const auto uses = [&](const Expr& subscript) { return subscript->free.contains(index); };
    // A constant may have been packed whole.
    separable = separable && mode >= 0 && node->fits[mode] == lang::Fit::Exact &&
                std::ranges::count_if(node->operands, uses) == 1 &&
                !(nest.product && plan.tensors[node->id].constant);
  });
  return separable;
}

std::vector<int> TiledNest::modes_of(const lang::Node& access) const {
  std::vector<int> modes(indices.size());
  std::ranges::transform(indices, modes.begin(), [&](int index) { return mode_of(access, index); });
  if (narrowed) {
    const std::vector<int> used = (access.free & *narrowed).items();
    modes.push_back(used.empty() ? -1 : mode_of(access, used[0]));
  }
  return modes;
}

std::vector<int> TiledNest::result_modes() const {
  return modes_of(*lang::make_access(nest.tensor, nest.body->dtype, nest.indices));
}

Region make_region(Plan& plan, std::vector<TiledNest> members, const std::vector<double>& lengths,
                   std::optional<Region::Mask> mask, FunctionRef<bool(int)> is_kept) {
  Tiler tiler(plan, members[0], lengths, std::move(mask));
  for (TiledNest& member : members) {
    tiler.add(std::move(member), is_kept);
  }
  return tiler.take();
}

}  // namespace fibril::plan
