#include "plan/cost.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "plan/coiteration.hpp"
#include "plan/one_value.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;
using Path = std::vector<const Frame*>;

/// What a nest that threads cannot share pays, since the thread count is not the planner's to know.
constexpr double kSerialPenalty = 1.6;
/// It pays more if it has work for this many tasks.
constexpr double kManyTasks = 64;
constexpr double kLongSerialPenalty = 2.2;
/// How often a reduction outside all loops is computed: once per task.
constexpr double kTasks = 8;
/// Counting a sparse result's entries repeats this share of the work.
constexpr double kCountingShare = 0.4;
/// An array as large as this many small ones comes from memory.
constexpr double kSmallArraysInMemory = 40;
/// How often the other branch of a `where` that nearly always holds is taken.
constexpr double kRareShare = 1e-6;

class Coster {
 public:
  Coster(Draft& draft, Nest& nest, const Storage& result)
      : draft_(draft),
        plan_(draft.plan),
        costs_(plan_.target.costs),
        nest_(nest),
        result_(result),
        pinned_(pinned_indices(nest.body)),
        pinned_vectors_(pinned_vector_indices(plan_, nest.body)) {}

  void run() {
    const Frame root = outermost_frame(draft_, nest_.cursors);
    open_loops(nest_.outer, nest_.body, {&root}, [&](const Path& path) {
      add_expression(nest_.body, path);
      add_stores(path);
    });
    choose_split();
    nest_.cycles = std::min(cycles_, std::numeric_limits<double>::max() / 1e6);
  }

 private:
  void open_loops(std::span<const int> indices, const Expr& body, Path path,
                  FunctionRef<void(const Path&)> inside) {
    const Condition condition =
        condition_of(plan_, nest_.cursors, draft_.sparsity.of(body).support);
    std::vector<Frame> frames;
    frames.reserve(indices.size());
    for (const int index : indices) {
      Coiteration chosen =
          choose_coiteration(draft_, nest_.cursors, condition, index, *path.back());
      if (chosen.loop.point() == nullptr && chosen.loop.spans.empty() &&
          can_vectorize(index, body, chosen.inside)) {
        vectorize(chosen, body);
      }
      cycles_ += chosen.cycles;
      nest_.loops[index] = std::move(chosen.loop);
      path.push_back(&frames.emplace_back(std::move(chosen.inside)));
    }
    inside(path);
  }

  /// Whether `node` would fail, branch or limit an inner loop differently from lane to lane.
  [[nodiscard]] bool steers(const lang::Node& node, int index, const Frame& inside) const {
    if (!node.free.contains(index)) {
      return false;
    }
    if (node.kind == Kind::Access) {
      const auto looks_up = [&](const Expr& subscript, lang::Fit fit) {
        return fit == lang::Fit::Lookup && subscript->free.contains(index);
      };
      return !std::ranges::equal(node.operands, node.fits, std::not_fn(looks_up)) ||
             (node.can_fail && !reads_neighbours(plan_, node, index));
    }
    if (is_comparison(node.op) && nest_.uses_tests && !node.can_fail) {
      return std::ranges::any_of((node.free - inside.bound).items(), [&](int inner) {
        return lang::solve_for({&node, node.op != Op::NotEqual}, inner, plan_.extents).has_value();
      });
    }
    return fails_itself(node) || (node.op == Op::Where && node.operands[0]->free.contains(index) &&
                                  (node.can_fail || node.id == lang::kNearlyAlways));
  }

  /// Control flow inside the loop must not depend on the index, and its reads should be vectors.
  [[nodiscard]] bool can_vectorize(int index, const Expr& body, const Frame& inside) const {
    if (pinned_.contains(index)) {
      return pinned_vectors_.contains(index);
    }
    if (!pinned_vectors_.empty() && !pinned_vector_indices(plan_, body).empty()) {
      return false;
    }
    const bool is_outer = std::ranges::count(nest_.outer, index) > 0;
    const bool stores_vectors = result_.unit_mode >= 0 && nest_.indices[result_.unit_mode] == index;
    if (inside.vector_index >= 0 || draft_.extent(index) < 2 ||
        (is_outer ? !stores_vectors : counted_.contains(index)) ||
        has_node(body, [&](const Expr& node) { return steers(*node, index, inside); })) {
      return false;
    }
    for (const Cursor& cursor : nest_.cursors) {
      for (int level = 0; level < cursor.depth; ++level) {
        if (subscript_at(plan_, *cursor.access, level)->free.contains(index)) {
          return false;
        }
      }
    }
    int vectors = is_outer ? 1 : 0;
    int gathers = 0;
    bool gathers_deeper = false;
    visit(body, [&](const Expr& node) {
      if (node->kind == Kind::Access && node->free.contains(index)) {
        const bool neighbours = reads_neighbours(plan_, *node, index);
        ++(neighbours ? vectors : gathers);
        gathers_deeper |= !neighbours && !node->free.is_subset_of(inside.bound);
      }
    });
    return !gathers_deeper && gathers <= vectors;
  }

  void vectorize(Coiteration& chosen, const Expr& body) const {
    Frame& inside = chosen.inside;
    const double extent =
        draft_.extent(inside.index) * draft_.share_within(chosen.loop.limits, inside.index);
    const double vectors = std::ceil(extent / vector_lanes(plan_.target, body, inside.index));
    const double tiles = std::ceil(vectors / costs_.tile_vectors);
    chosen.loop.vectorized = true;
    chosen.cycles *= tiles / extent;
    inside.count *= tiles / extent;
    inside.vector_index = inside.index;
    inside.vectors = vectors / tiles;
    inside.tiles = tiles;
    inside.lanes = vector_lanes(plan_.target, nest_.body, inside.index);
  }

  /// An expression is computed in the innermost loop that it depends on.
  static std::size_t depth_of(const IndexSet& used, const Path& path) {
    std::size_t depth = path.size() - 1;
    while (depth > 0 && !used.contains(path[depth]->index)) {
      --depth;
    }
    return depth;
  }

  static bool is_vector(const IndexSet& used, const Frame& frame) {
    return frame.vector_index >= 0 && used.contains(frame.vector_index);
  }

  static double times(const IndexSet& used, const Frame& frame) {
    return frame.count * (is_vector(used, frame) ? frame.vectors : 1);
  }

  static double lanes_of(const IndexSet& used, const Frame& frame) {
    return is_vector(used, frame) ? frame.lanes : 1;
  }

  void add_expression(const Expr& expr, const Path& path) {
    const std::size_t depth = depth_of(expr->free, path);
    const Frame& frame = *path[depth];
    if (expr->kind == Kind::Reduce) {
      add_reduce(*expr, Path(path.begin(), path.begin() + static_cast<std::ptrdiff_t>(depth) + 1));
      return;
    }
    if (expr->kind == Kind::Access) {
      cycles_ +=
          times(expr->free, frame) *
          (read_cycles(*expr, frame) + (sweeps_again(*expr, path) ? costs_.distant_value : 0));
    } else if (expr->kind == Kind::Call) {
      cycles_ += times(expr->free, frame) *
                 costs_.call(work_of(*expr), expr->operands[0]->dtype, lanes_of(expr->free, frame));
    }
    for (const Expr& operand : expr->operands) {
      const double before = std::exchange(cycles_, 0);
      add_expression(operand, path);
      const bool is_rare = is_call(expr, Op::Where) && expr->id == lang::kNearlyAlways &&
                           operand == expr->operands[2];
      cycles_ = before + cycles_ * (is_rare ? kRareShare : 1);
    }
  }

  /// Whether a loop within the dense blocks of a sparse tensor runs outside that of its first
  /// level. Each of its steps then takes a little from every block.
  [[nodiscard]] bool sweeps_again(const lang::Node& access, const Path& path) const {
    const Storage& storage = plan_.tensors[access.id];
    const auto depth_at = [&](int level) {
      return depth_of(subscript_at(plan_, access, level)->free, path);
    };
    bool sweeps = false;
    for (int level = sparse_depth(storage.format); level > 0 && level < storage.format.depth();
         ++level) {
      sweeps |= depth_at(level) > 0 && depth_at(level) < depth_at(0);
    }
    return sweeps;
  }

  void add_reduce(const lang::Node& reduce, const Path& path) {
    if (!draft_.sparsity.skips_fill(reduce)) {
      counted_ |= IndexSet(reduce.indices);
    }
    const double before = cycles_;
    open_loops(reduce.indices, reduce.operands[0], path, [&](const Path& inner) {
      const Frame& frame = *inner.back();
      add_expression(reduce.operands[0], inner);
      cycles_ += costs_.accumulate * times(reduce.free | IndexSet(reduce.indices), frame);
      cycles_ += frame.vector_index != path.back()->vector_index
                     ? costs_.lane_reduction * path.back()->count
                     : 0;
    });
    if (path.size() == 1 && !nest_.outer.empty()) {
      cycles_ += (kTasks - 1) * (cycles_ - before);
    }
  }

  /// Of one load or store in a dense array, as the loop of `frame` moves through it.
  [[nodiscard]] double memory_cycles(const Storage& storage, DType dtype, bool along_rows,
                                     const Frame& frame) const {
    const bool is_vector_loop = frame.index == frame.vector_index;
    if (along_rows && !is_vector_loop) {
      return frame.is_sparse ? costs_.cached_value : costs_.next_value;
    }
    // One jump to a new row serves all the vectors of a tile, and all the tiles that follow it.
    const bool is_small =
        storage.entries() * static_cast<double>(size_of(dtype)) <= costs_.small_bytes;
    const double jump = is_small ? costs_.cached_value - costs_.next_value : costs_.distant_value;
    return costs_.next_value + jump / std::sqrt(frame.vectors * (along_rows ? frame.tiles : 1));
  }

  [[nodiscard]] double read_cycles(const lang::Node& access, const Frame& frame) const {
    const Storage& storage = plan_.tensors[access.id];
    if (frame.index < 0 || (plan_.types[access.id].sparse && storage.unit_mode < 0)) {
      return costs_.next_value;
    }
    const bool gathers =
        is_vector(access.free, frame) && !reads_neighbours(plan_, access, frame.vector_index);
    const double cycles =
        memory_cycles(storage, access.dtype, reads_neighbours(plan_, access, frame.index), frame);
    if (gathers) {  // each lane is also put in its place
      return (cycles + costs_.cached_value) * lanes_of(access.free, frame);
    }
    return cycles + (goes_down_columns(access, frame) ? costs_.distant_value : 0);
  }

  /// Whether a tile of vectors takes a little from each row of a matrix that comes from memory,
  /// which would serve whole rows twice as fast.
  [[nodiscard]] bool goes_down_columns(const lang::Node& access, const Frame& frame) const {
    return is_vector(access.free, frame) && frame.index != frame.vector_index && !frame.is_sparse &&
           frame.tiles > 2 && access.free == frame.bound &&
           std::ranges::count(access.fits, lang::Fit::Exact) > 1 && !nest_.is_in_tile &&
           bytes_of(plan_, access.id) > kSmallArraysInMemory * costs_.small_bytes;
  }

  void add_stores(const Path& path) {
    const Frame& frame = *path.back();
    const double stores = times(IndexSet(nest_.indices), frame);
    const double entries = result_.entries();
    if (nest_.assembly == Assembly::List) {
      cycles_ = cycles_ * (1 + kCountingShare) + stores * costs_.list + result_.levels[0].fanout;
    } else if (nest_.workspace != Workspace::None) {
      const bool is_dense = nest_.workspace == Workspace::Dense;
      const double slots = is_dense ? result_.sizes[result_.format.levels.back().mode] : 0;
      cycles_ +=
          std::max(stores, entries) * (is_dense ? costs_.dense_scatter : costs_.hash_scatter) +
          slots * costs_.prefill + entries * (is_dense ? costs_.dense_drain : costs_.hash_drain) +
          path[nest_.direct_levels]->count * costs_.drain_start;
    } else {
      const bool along_rows =
          result_.unit_mode < 0 || nest_.indices[result_.unit_mode] == frame.index;
      // A wide scatter moves two vectors for each one of terms. With a sparse operand, few terms
      // tend to meet, and the runner then has no need of it.
      const bool is_wide = nest_.scatters_wide && nest_.cursors.empty();
      const double moves = (nest_.scatter ? 2 : 1) * (is_wide ? 2 : 1);
      cycles_ += stores * memory_cycles(result_, nest_.body->dtype, along_rows, frame) * moves;
      cycles_ += entries * costs_.prefill * moves + (nest_.scatter ? stores * costs_.scatter : 0);
      // Each addition to a result of a few vectors waits for the last one's store.
      const bool is_tiny = frame.vector_index >= 0 &&
                           entries <= draft_.extent(frame.vector_index) && frame.vectors < 4;
      cycles_ += nest_.scatter && is_tiny ? frame.count * costs_.store_to_load : 0;
    }
    if (nest_.assembly == Assembly::Append) {
      const double fibers = is_compressed(result_, 0) ? 0 : result_.levels[0].fanout;
      cycles_ = (cycles_ + (result_.unit_mode < 0 ? entries : 0) * costs_.append + fibers) *
                (1 + kCountingShare);
    }
  }

  /// A scatter of long rows is shared out by its destinations. Each task then looks at every
  /// subscript, which costs less than a result of its own would.
  [[nodiscard]] bool splits_destinations() const {
    if (nest_.assembly != Assembly::Dense || !nest_.scatter || nest_.indices.size() < 2) {
      return false;
    }
    const int first = nest_.indices[result_.format.levels[0].mode];
    return nest_.loops.at(first).point() != nullptr &&
           nest_.loops.at(nest_.outer.back()).vectorized &&
           result_.entries() * static_cast<double>(size_of(nest_.stored_type())) >
               static_cast<double>(plan_.target.tile_bytes);
  }

  void choose_split() {
    if (splits_destinations()) {
      nest_.split_index = nest_.indices[result_.format.levels[0].mode];
    } else if (!nest_.outer.empty()) {
      const bool is_shared = nest_.assembly != Assembly::Append || nest_.direct_levels > 0;
      nest_.split_index = is_shared ? nest_.outer[0] : -1;
    } else if (nest_.body->kind == Kind::Reduce && draft_.sparsity.skips_fill(*nest_.body)) {
      nest_.split_index = nest_.body->indices[0];
    }
    if (nest_.split_index >= 0 && nest_.loops[nest_.split_index].vectorized &&
        draft_.extent(nest_.split_index) <= costs_.tile_vectors * plan_.target.unit.bytes / 2) {
      nest_.split_index = -1;
    }
    const bool is_serial = nest_.split_index < 0 || draft_.extent(nest_.split_index) < 2;
    const double tasks = is_serial ? cycles_ / plan_.target.task_cycles : 0;
    cycles_ *= tasks > kManyTasks ? kLongSerialPenalty : tasks > 2 ? kSerialPenalty : 1;
  }

  Draft& draft_;
  const Plan& plan_;
  const Costs& costs_;
  Nest& nest_;
  const Storage& result_;
  IndexSet pinned_;
  IndexSet pinned_vectors_;
  IndexSet counted_;  // reduced indices whose loops count the entries that they visit
  double cycles_ = 0;
};

}  // namespace

void choose_traversal(Draft& draft, Nest& nest, const Storage& result) {
  ++draft.effort;
  Coster(draft, nest, result).run();
}

int vector_lanes(const Target& target, const Expr& body, int index) {
  std::size_t widest = 1;
  const auto measure = [&](const auto& self, const Expr& node) -> void {
    if (node->kind == Kind::Index || (node != body && !node->free.contains(index))) {
      return;
    }
    widest = std::max(
        {widest, size_of(real_part_of(node->dtype)), is_float(node->dtype) ? sizeof(float) : 1});
    for (const Expr& operand : node->kind == Kind::Access ? std::vector<Expr>() : node->operands) {
      self(self, operand);
    }
  };
  measure(measure, body);
  return target.unit.bytes / static_cast<int>(widest);
}

bool reads_neighbours(const Plan& plan, const lang::Node& access, int index) {
  const int unit = plan.tensors[access.id].unit_mode;
  for (int mode = 0; mode < std::ssize(access.operands); ++mode) {
    if (coefficient_of(access.operands[mode], index) != (mode == unit ? 1 : 0)) {
      return false;
    }
  }
  return unit >= 0;
}

}  // namespace fibril::plan
