// Chooses which steps form a region, and the size of its tiles.

#include "plan/regions.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "plan/masks.hpp"
#include "plan/tiles.hpp"
#include "plan/totals.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// Steps whose tensors take fewer tiles than this find them in the last cache anyway.
constexpr double kLeastTiles = 8;
/// A tile that is this many times too large saves nothing on what is stored whole anyway.
constexpr double kMostOverRoom = 4;
constexpr double kLeastTasks = 4;
/// The share of a tile's room that the members' results take in one window, so that they stay near
/// the first-level cache. A longer window would rescale the totals less often.
constexpr double kWindowShare = 0.5;
/// In units of the least tile. A product in place takes no more terms.
constexpr double kLongestWindow = 16;
/// Windows read some operands again for each tile of rows. Beyond this many times the bytes of an
/// intermediate, whole products are faster, and are used unless they take this many tiles' room.
constexpr double kMostRereads = 8;
constexpr double kMostTilesStored = 128;
/// What a byte costs if a tile or a window takes it from a row that is far from the next.
constexpr double kStridedWeight = 4;

/// Whether a product has no result or first operand that dwarfs the rest, as scores do. It is then
/// bound by its arithmetic, and each tile would only read the weights again.
bool is_layer(const Plan& plan, const Nest& nest) {
  if (!nest.product || !nest.product->batch.empty()) {
    return false;
  }
  std::array bytes{bytes_of(plan, nest.tensor), bytes_of(plan, nest.product->a->id),
                   bytes_of(plan, nest.product->b->id)};
  std::ranges::sort(bytes);
  return bytes[2] < kMostRereads * bytes[1] || bytes[2] == bytes_of(plan, nest.product->b->id);
}

bool may_be_tiled(const Draft& draft, const Step& step) {
  const Plan& plan = draft.plan;
  const Nest* nest = std::get_if<Nest>(&step);
  return nest != nullptr && !(draft.request.is_network && is_layer(plan, *nest)) &&
         nest->assembly == Assembly::Dense && nest->cursors.empty() && nest->companions.empty() &&
         !nest->state && !nest->uses_tests && !nest->indices.empty() &&
         plan.tensors[nest->tensor].entries() > 0;
}

/// Whether `nest` can run on any range of `index`, given its operands' parts there and the state of
/// its recurrence.
bool can_cut(const Plan& plan, const Nest& nest, int index) {
  // A constant may have been packed whole.
  const auto is_packed = [&](const Expr& access) {
    return plan.tensors[access->id].constant && access->free.contains(index);
  };
  return is_separable(nest.body, index) &&
         !(nest.product && (is_packed(nest.product->a) || is_packed(nest.product->b))) &&
         (!nest.scan || nest.scan->id != index ||
          (nest.body == nest.scan && nest.scan->kind == Kind::Recurrence));
}

struct TiledNest : Member {
  Nest nest;
};

/// A run of steps that might become a region.
class Group {
 public:
  Group(const Plan& plan, Nest first) : plan_(&plan) {
    std::vector<int> indices = by_level(first.indices, plan.tensors[first.tensor].format);
    add(std::move(first), std::move(indices));
  }

  [[nodiscard]] const std::vector<TiledNest>& members() const { return members_; }

  [[nodiscard]] Tiling tiling(const std::vector<double>& lengths) const {
    Tiling tiling;
    for (std::size_t axis = 0; axis < axes(); ++axis) {
      tiling.axes.push_back(
          {.whole = members_[0].axes[axis],
           .length = static_cast<std::int64_t>(lengths[axis]),
           .role = is_carried(axis) ? Region::Role::Carried : Region::Role::Shared});
    }
    return tiling;
  }

  /// The axis along which operands are read again and again, such as that of attention's queries.
  [[nodiscard]] std::optional<std::size_t> find_row_axis() const {
    std::optional<std::size_t> found;
    const std::vector<double> sizes = extents();
    for (const auto& [part, reads] : parts_) {
      const bool is_large =
          plan_->tensors[part.first].sizes.size() > 1 && !made_.contains(part.first);
      for (std::size_t axis = 0; is_large && axis < axes(); ++axis) {
        found = part.second[axis] < 0 && (!found || sizes[axis] >= sizes[*found]) ? axis : found;
      }
    }
    return found;
  }

  [[nodiscard]] bool overflows(const std::vector<double>& lengths) const {
    return bytes_in(lengths) > kMostOverRoom * static_cast<double>(plan_->target.tile_bytes);
  }

  [[nodiscard]] std::size_t axes() const { return members_[0].axes.size(); }

  [[nodiscard]] std::vector<double> extents() const {
    std::vector<double> sizes;
    for (const int index : members_[0].axes) {
      sizes.push_back(static_cast<double>(plan_->extents[index]));
    }
    return sizes;
  }

  /// Drops the axes that tiles of these lengths do not cut, and their lengths.
  void drop_whole_axes(std::vector<double>& lengths, std::optional<std::size_t> spared = {}) {
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (lengths[axis] == extents()[axis] && axis != spared) {
        drop(axis);
        lengths.erase(lengths.begin() + static_cast<std::ptrdiff_t>(axis));
      }
    }
    find_parts();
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
    drop_whole_axes(lengths);
    return lengths;
  }

  /// Whether tiles of these lengths are worth it. `is_kept` says which results are needed whole.
  [[nodiscard]] bool gains(const std::vector<double>& lengths,
                           FunctionRef<bool(int)> is_kept) const {
    const Target& target = plan_->target;
    const std::vector<double> whole = extents();
    const auto room = static_cast<double>(target.tile_bytes);
    const bool stays_in_cache = !overflows(lengths);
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
        const bool cuts_rows = std::ranges::count(modes, plan_->tensors[tensor].unit_mode) > 0 &&
                               !is_one_stretch(part, lengths);
        repeated += !is_made && cuts_rows ? kStridedWeight * bytes : 0;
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
      return member.nest.scan && member.nest.scan->id == member.axes[axis];
    });
  }

  void drop(std::size_t axis) {
    for (TiledNest& member : members_) {
      member.axes.erase(member.axes.begin() + static_cast<std::ptrdiff_t>(axis));
    }
  }

  /// Drops the axes along which `nest` cannot be cut.
  void add(Nest nest, std::vector<int> indices) {
    Member member{nest.tensor, nest.indices, formula_of(nest), std::move(indices)};
    members_.push_back({std::move(member), std::move(nest)});
    const TiledNest& last = members_.back();
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (last.axes[axis] < 0 || !can_cut(*plan_, last.nest, last.axes[axis])) {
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
      made_.insert(member.tensor);
      parts_[{member.tensor, member.modes_of(*member.result())}];
    }
  }

  [[nodiscard]] double bytes_of(const Part& part, const std::vector<double>& lengths) const {
    const auto& [tensor, modes] = part;
    double bytes = plan::bytes_of(*plan_, tensor);
    for (std::size_t axis = 0; axis < axes(); ++axis) {
      const auto extent = static_cast<double>(plan_->extents[members_[0].axes[axis]]);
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
        return !indices.empty() && indices.back() == member.axes[axis];
      };
      const auto loop = member.nest.loops.find(member.axes[axis]);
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
  explicit RegionMaker(Draft& draft) : draft_(draft), plan_(draft.plan) {
    for (const Step& step : plan_.steps) {
      for (const int operand : operands_of(step)) {
        ++readers_[operand];
      }
    }
    for (const int output : plan_.outputs) {
      ++readers_[output];
    }
  }

  void run() {
    for (Step& step : std::exchange(plan_.steps, {})) {
      const bool is_tiled = may_be_tiled(draft_, step) && is_large(step);
      if (group_ && may_be_tiled(draft_, step) && group_->members().size() < kMostMembers &&
          !starts_anew(step) && group_->try_add(std::get<Nest>(step))) {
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

  /// In a network, the work before a product would only cost its region an axis.
  [[nodiscard]] bool starts_anew(const Step& step) const {
    const auto multiplies = [](const TiledNest& member) { return member.nest.product.has_value(); };
    return draft_.request.is_network && std::get<Nest>(step).product && group_ &&
           std::ranges::none_of(group_->members(), multiplies);
  }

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
    const bool may_join = group->members().size() > 1 && group->axes() > 0 &&
                          plan_.indices.size() + group->axes() < IndexSet::kCapacity;
    if (!may_join || !(add_in_windows(*group, is_kept) || add_in_tiles(*group, is_kept))) {
      for (const TiledNest& member : group->members()) {
        plan_.steps.emplace_back(member.nest);
      }
    }
  }

  bool add_in_tiles(Group group, FunctionRef<bool(int)> is_kept) {
    const std::vector<double> lengths = group.choose_lengths();
    if (lengths.empty() || !group.gains(lengths, is_kept)) {
      return false;
    }
    add_region(draft_, {.each = {group.members().begin(), group.members().end()}},
               group.tiling(lengths), is_kept);
    return true;
  }

  /// Also cuts an index that the members reduce, if a softmax, a mask or its length calls for that.
  bool add_in_windows(Group group, FunctionRef<bool(int)> is_kept) {
    const auto least = static_cast<double>(plan_.target.least_tile);
    const std::optional<std::size_t> row_axis = group.find_row_axis();
    std::vector<double> lengths(group.axes(), 1);
    const double rows =
        row_axis ? lengths[*row_axis] = std::min(group.extents()[*row_axis], least) : 1;
    const int row_index = row_axis ? group.members()[0].axes[*row_axis] : -1;
    group.drop_whole_axes(lengths, row_axis);
    std::vector<Member> members(group.members().begin(), group.members().end());
    const int column = lengths.empty() ? -1 : find_column(members, is_kept);
    if (column < 0) {
      return false;
    }
    double bytes = 0;  // of one column in a tile
    for (const Member& member : members) {
      const double share = member.column_mode_of(*member.result()) < 0 ? 0 : rows;
      bytes += share * static_cast<double>(size_of(member.body->dtype));
    }
    const double fitting = kWindowShare * static_cast<double>(plan_.target.tile_bytes) / bytes;
    const double window = least * std::clamp(std::floor(fitting / least), 1.0, kLongestWindow);
    const std::optional<Totals> totals = with_running_totals(
        draft_, members, std::ceil(most_values(plan_, std::array{column}) / window), is_kept);
    Tiling tiling = group.tiling(lengths);
    tiling.mask = find_mask(members);
    const bool helps = (totals && totals->rescales && row_axis) || group.overflows(lengths);
    if (!totals || (!tiling.mask && (!helps || rereads_too_much(members, row_index, rows)))) {
      return false;
    }
    if (tiling.mask && draft_.request.trusts_masks) {
      tiling.mask->finite.clear();
      tiling.mask->keeps_closed = false;
    }
    if (row_axis) {
      tiling.has_lanes = rows > least / 16;
      tiling.rows = static_cast<int>(
          std::ranges::find(tiling.axes, row_index, &Region::Axis::whole) - tiling.axes.begin());
    }
    tiling.axes.push_back({.whole = column,
                           .length = static_cast<std::int64_t>(window),
                           .role = Region::Role::Reduced});
    add_region(draft_, totals->phases, std::move(tiling), is_kept);
    return true;
  }

  /// Whether it is better to store what `members` make than to read their operands for each tile of
  /// `rows` along `row_index`.
  [[nodiscard]] bool rereads_too_much(const std::vector<Member>& members, int row_index,
                                      double rows) const {
    const auto axis = std::ranges::find(members[0].axes, row_index) - members[0].axes.begin();
    if (row_index < 0 || static_cast<double>(plan_.extents[row_index]) <= rows) {
      return false;
    }
    double stored = 0;
    std::map<int, double> reread;
    for (const Member& member : members) {
      stored = std::max(stored, bytes_of(plan_, member.tensor));
      visit(member.body, [&](const Expr& node) {
        const int mode = node->kind == Kind::Access ? member.column_mode_of(*node) : -1;
        if (mode >= 0 && member.modes_of(*node)[axis] < 0) {
          reread[node->id] = bytes_of(plan_, node->id) *
                             (mode == plan_.tensors[node->id].unit_mode ? kStridedWeight : 1);
        }
      });
    }
    double bytes = 0;
    for (const auto& [tensor, own] : reread) {
      bytes += own * static_cast<double>(plan_.extents[row_index]) / rows;
    }
    return bytes > kMostRereads * stored &&
           stored < kMostTilesStored * static_cast<double>(plan_.target.tile_bytes);
  }

  /// The longest index of an intermediate along which all `members` can be cut, or -1. Marks their
  /// columns.
  int find_column(std::vector<Member>& members, FunctionRef<bool(int)> is_kept) const {
    std::vector<std::pair<std::size_t, int>> candidates;
    for (std::size_t owner = 0; owner < members.size(); ++owner) {
      for (const int index :
           (IndexSet(members[owner].indices) - IndexSet(members[owner].axes)).items()) {
        if (plan_.extents[index] >= plan_.target.least_tile && !is_kept(members[owner].tensor)) {
          candidates.emplace_back(owner, index);
        }
      }
    }
    std::ranges::stable_sort(candidates, {},
                             [&](const auto& own) { return -plan_.extents[own.second]; });
    for (const auto& [owner, index] : candidates) {
      if (mark_columns(members, owner, index, is_kept)) {
        return index;
      }
    }
    return -1;
  }

  Draft& draft_;
  Plan& plan_;
  std::map<int, int> readers_;  // by tensor: the steps that read it, and 1 for an output
  std::optional<Group> group_;
};

}  // namespace

void form_regions(Draft& draft) {
  RegionMaker(draft).run();
}

}  // namespace fibril::plan
