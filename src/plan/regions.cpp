// Chooses which steps form a region, and the size of its tiles.

#include "plan/regions.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "plan/masks.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// Steps whose tensors take fewer tiles than this find them in the last cache anyway.
constexpr double kLeastTiles = 8;
/// A tile that is this many times too large saves nothing on what is stored whole anyway.
constexpr double kMostOverRoom = 4;
constexpr double kLeastTasks = 4;

bool may_be_tiled(const Plan& plan, const Step& step) {
  const Nest* nest = std::get_if<Nest>(&step);
  return nest != nullptr && nest->assembly == Assembly::Dense && nest->cursors.empty() &&
         !nest->indices.empty() && plan.tensors[nest->tensor].entries() > 0;
}

/// A run of steps that might become a region.
class Group {
 public:
  Group(const Plan& plan, Nest first) : plan_(&plan) {
    std::vector<int> indices;
    for (const LevelFormat& level : plan.tensors[first.tensor].format.levels) {
      indices.push_back(first.indices[level.mode]);
    }
    add(std::move(first), std::move(indices));
  }

  [[nodiscard]] const std::vector<TiledNest>& members() const { return members_; }
  [[nodiscard]] std::vector<TiledNest> take() { return std::move(members_); }

  /// A bound on the indices that its region adds to the plan.
  [[nodiscard]] std::size_t count_loops() const {
    std::size_t count = axes() + 1;
    for (const TiledNest& member : members_) {
      count += member.nest.indices.size() + member.nest.outer.size();
      visit_values(member.nest, [&](const Expr& node) { count += node->indices.size(); });
    }
    return count;
  }

  [[nodiscard]] bool feeds(const Step& step) const {
    return std::ranges::any_of(operands_of(step),
                               [&](int tensor) { return made_.contains(tensor); });
  }

  /// Takes `nest` if it shares an axis, and the tiles can then still be small.
  bool try_add(const Nest& nest) {
    Group larger = *this;
    larger.add(nest, indices_in(nest));
    const bool loses_axes = larger.axes() < axes();
    const auto room = static_cast<double>(plan_->target.tile_bytes);
    if (larger.axes() == 0 || (larger.axes() == 1 && larger.is_carried(0)) ||
        (loses_axes && members_.size() > 1 &&
         larger.bytes_in(std::vector<double>(larger.axes(), 1)) > room)) {
      return false;
    }
    *this = std::move(larger);
    return true;
  }

  /// By axis, the length of a tile: the outer axes are cut first, until a tile fits the cache.
  /// Those that need no cut are dropped.
  std::vector<double> choose_lengths() {
    std::vector<double> lengths = extents();
    const auto room = static_cast<double>(plan_->target.tile_bytes);
    for (std::size_t axis = 0; axis < axes() && bytes_in(lengths) > room; ++axis) {
      const double fitting = std::floor(lengths[axis] * room / bytes_in(lengths));
      lengths[axis] = std::min(lengths[axis], std::max(fitting, least_length(axis)));
    }
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (lengths[axis] == extents()[axis]) {
        drop(axis);
        lengths.erase(lengths.begin() + static_cast<std::ptrdiff_t>(axis));
      }
    }
    find_parts();
    return lengths;
  }

  /// Whether tiles of these lengths are worth it. `is_kept` says which results are needed whole.
  [[nodiscard]] bool gains(const std::vector<double>& lengths,
                           FunctionRef<bool(int)> is_kept) const {
    const Target& target = plan_->target;
    const std::vector<double> whole = extents();
    const auto room = static_cast<double>(target.tile_bytes);
    const bool stays_in_cache = bytes_in(lengths) <= kMostOverRoom * room;
    double saved = 0;
    double repeated = 0;
    for (const auto& [part, reads] : parts_) {
      const auto& [tensor, modes] = part;
      const double bytes = bytes_of(part, whole);
      const bool is_made = made_.contains(tensor);
      if (is_made && !is_kept(tensor)) {
        if (bytes > target.memory_bytes) {
          return true;
        }
        saved += bytes * (reads + 1);
      } else {
        saved += stays_in_cache ? bytes * (is_made ? reads : reads - 1) : 0;
        // A tile that is no single stretch of its result is made apart, and copied there.
        repeated += is_made && !is_one_stretch(part, lengths) ? 2 * bytes : 0;
      }
      double passes = 1;
      for (std::size_t axis = 0; axis < axes(); ++axis) {
        passes *= modes[axis] < 0 ? std::ceil(whole[axis] / lengths[axis]) : 1;
      }
      repeated += bytes * (passes - 1);
    }
    // Threads can share a scan in more ways than a region can.
    double tasks = 1;
    bool carries = false;
    for (std::size_t axis = 0; axis < axes(); ++axis) {
      carries = carries || is_carried(axis);
      tasks *= is_carried(axis) ? 1 : std::ceil(whole[axis] / lengths[axis]);
    }
    return bytes_in(whole) >= kLeastTiles * room && (!carries || tasks >= kLeastTasks) &&
           saved > target.repeated_read_weight * repeated;
  }

 private:
  /// A tensor, and by axis the mode that is cut there, or -1.
  using Part = std::pair<int, std::vector<int>>;

  [[nodiscard]] std::size_t axes() const { return members_[0].indices.size(); }

  [[nodiscard]] std::vector<double> extents() const {
    std::vector<double> sizes;
    for (const int index : members_[0].indices) {
      sizes.push_back(static_cast<double>(plan_->extents[index]));
    }
    return sizes;
  }

  /// By axis, the index of `nest` that runs along it, or -1. What it reads of the group's results
  /// decides. If it reads none, the operands that it shares with the group do.
  [[nodiscard]] std::vector<int> indices_in(const Nest& nest) const {
    const bool is_fed = feeds(nest);
    std::vector<std::set<int>> found(axes());
    visit_values(nest, [&](const Expr& node) {
      for (const auto& [part, reads] : parts_) {
        if (node->kind != Kind::Access || part.first != node->id ||
            made_.contains(node->id) != is_fed) {
          continue;
        }
        for (std::size_t axis = 0; axis < axes(); ++axis) {
          if (const int mode = part.second[axis]; mode >= 0) {
            found[axis].insert(node->fits[mode] == Fit::Exact ? node->operands[mode]->id : -1);
          }
        }
      }
    });
    std::vector<int> indices;
    for (const std::set<int>& own : found) {
      const int index = own.size() == 1 ? *own.begin() : -1;
      const bool is_new = std::ranges::count(indices, index) == 0;
      indices.push_back(is_new && std::ranges::count(nest.indices, index) > 0 ? index : -1);
    }
    return indices;
  }

  [[nodiscard]] bool is_one_stretch(const Part& part, const std::vector<double>& lengths) const {
    const auto& [tensor, modes] = part;
    const Storage& storage = plan_->tensors[tensor];
    bool has_several = false;  // coordinates along the outer modes
    for (const LevelFormat& level : storage.format.levels) {
      const auto axis = std::ranges::find(modes, level.mode);
      if (axis != modes.end() && has_several) {
        return false;
      }
      has_several = has_several || (axis != modes.end() ? lengths[axis - modes.begin()]
                                                        : storage.sizes[level.mode]) > 1;
    }
    return true;
  }

  [[nodiscard]] bool is_carried(std::size_t axis) const {
    return std::ranges::any_of(members_, [&](const TiledNest& member) {
      return member.nest.scan && member.nest.scan->id == member.indices[axis];
    });
  }

  void drop(std::size_t axis) {
    for (TiledNest& member : members_) {
      member.indices.erase(member.indices.begin() + static_cast<std::ptrdiff_t>(axis));
    }
  }

  /// Drops the axes along which `nest` cannot be cut.
  void add(Nest nest, std::vector<int> indices) {
    members_.push_back({std::move(nest), std::move(indices)});
    const TiledNest& last = members_.back();
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (last.indices[axis] < 0 || !is_separable(*plan_, last.nest, last.indices[axis])) {
        drop(axis);
      }
    }
    // State is carried along one axis at most, and threads need another.
    std::size_t carried = 0;
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (is_carried(axis) && (++carried > 1 || axes() == 1)) {
        drop(axis);
      }
    }
    find_parts();
  }

  void find_parts() {
    parts_.clear();
    for (const TiledNest& member : members_) {
      std::set<Part> read;
      visit_values(member.nest, [&](const Expr& node) {
        if (node->kind == Kind::Access) {
          read.emplace(node->id, member.modes_of(*node));
        }
      });
      for (const Part& part : read) {
        ++parts_[part];
      }
      for (const int tensor : results_of(member.nest)) {
        made_.insert(tensor);
        parts_[{tensor, member.result_modes()}];
      }
    }
  }

  [[nodiscard]] double bytes_of(const Part& part, const std::vector<double>& lengths) const {
    const auto& [tensor, modes] = part;
    double bytes = plan::bytes_of(*plan_, tensor);
    for (std::size_t axis = 0; axis < axes(); ++axis) {
      const auto extent = static_cast<double>(plan_->extents[members_[0].indices[axis]]);
      bytes *= modes[axis] < 0 ? 1 : lengths[axis] / extent;
    }
    return bytes;
  }

  /// Of the parts that every axis cuts. Others stay from tile to tile.
  [[nodiscard]] double bytes_in(const std::vector<double>& lengths) const {
    double bytes = 0;
    for (const auto& [part, reads] : parts_) {
      bytes += std::ranges::count(part.second, -1) == 0 ? bytes_of(part, lengths) : 0;
    }
    return bytes;
  }

  /// A short tile wastes a product's packing, and the vectors that run along its axis.
  [[nodiscard]] double least_length(std::size_t axis) const {
    const bool is_inner = std::ranges::any_of(members_, [&](const TiledNest& member) {
      const std::optional<Product>& product = member.nest.product;
      const auto is_last = [&](const std::vector<int>& indices) {
        return !indices.empty() && indices.back() == member.indices[axis];
      };
      const auto loop = member.nest.loops.find(member.indices[axis]);
      return product ? is_last(product->rows) || is_last(product->columns)
                     : loop != member.nest.loops.end() && loop->second.vectorized &&
                           member.nest.loops.size() > axes();
    });
    const bool has_vectors = std::ranges::any_of(parts_, [&](const auto& entry) {
      const auto& [tensor, modes] = entry.first;
      const Storage& storage = plan_->tensors[tensor];
      return modes[axis] >= 0 && modes[axis] == storage.unit_mode && storage.sizes.size() > axes();
    });
    const auto least = static_cast<double>(plan_->target.least_tile);
    // A scan takes longer still to repay its start.
    return is_carried(axis) ? 4 * least : is_inner || has_vectors ? least : 1;
  }

  const Plan* plan_;
  std::vector<TiledNest> members_;
  std::set<int> made_;
  std::map<Part, int> parts_;  // each with the number of steps that read it
};

class RegionMaker {
 public:
  explicit RegionMaker(Plan& plan) : plan_(plan) {
    for (const Step& step : plan.steps) {
      for (const int operand : operands_of(step)) {
        ++readers_[operand];
      }
    }
    for (const int output : plan.outputs) {
      ++readers_[output];
    }
  }

  void run() {
    for (Step& step : std::exchange(plan_.steps, {})) {
      const bool is_tiled = may_be_tiled(plan_, step) && is_large(step);
      if (group_ && may_be_tiled(plan_, step) && group_->members().size() < kMostMembers &&
          group_->try_add(std::get<Nest>(step))) {
        continue;
      }
      // A step that needs nothing of the group goes before it, unless it may start another.
      if (group_ && (is_tiled || group_->feeds(step) || can_fail(step))) {
        close();
      }
      if (is_tiled) {
        group_.emplace(plan_, std::get<Nest>(std::move(step)));
      } else {
        plan_.steps.push_back(std::move(step));
      }
    }
    close();
  }

 private:
  /// Bounds the time to plan, which grows with their square.
  static constexpr std::size_t kMostMembers = 32;

  [[nodiscard]] bool is_large(const Step& step) const {
    std::vector<int> tensors = operands_of(step);
    tensors.push_back(results_of(step)[0]);
    return std::ranges::any_of(tensors, [&](int tensor) {
      return bytes_of(plan_, tensor) > static_cast<double>(plan_.target.tile_bytes);
    });
  }

  void close() {
    std::optional<Group> group = std::exchange(group_, std::nullopt);
    if (!group) {
      return;
    }
    std::map<int, int> inner_readers;
    for (const TiledNest& member : group->members()) {
      for (const int operand : operands_of(member.nest)) {
        ++inner_readers[operand];
      }
    }
    const auto is_kept = [&](int tensor) { return readers_[tensor] > inner_readers[tensor]; };
    const std::vector<double> lengths = group->choose_lengths();
    const bool has_room = plan_.indices.size() + group->count_loops() <= IndexSet::kCapacity;
    if (group->members().size() > 1 && !lengths.empty() && has_room &&
        group->gains(lengths, is_kept)) {
      std::vector<TiledNest> members = group->take();
      std::optional<Region::Mask> mask = find_mask(plan_, members, is_kept);
      plan_.steps.emplace_back(
          make_region(plan_, std::move(members), lengths, std::move(mask), is_kept));
      return;
    }
    for (TiledNest& member : group->take()) {
      plan_.steps.emplace_back(std::move(member.nest));
    }
  }

  Plan& plan_;
  std::map<int, int> readers_;  // by tensor: the steps that read it, and 1 for an output
  std::optional<Group> group_;
};

}  // namespace

void form_regions(Plan& plan) {
  RegionMaker(plan).run();
}

}  // namespace fibril::plan
