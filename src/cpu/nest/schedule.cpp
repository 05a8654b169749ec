#include "cpu/nest/schedule.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/half.hpp"
#include "base/long_sums.hpp"
#include "cpu/nest/prefetch.hpp"
#include "ir/functions.hpp"
#include "plan/cost.hpp"
#include "plan/cursors.hpp"
#include "plan/one_value.hpp"
#include "tensor/repack.hpp"

namespace fibril::cpu {
namespace {

using lang::Kind;
using plan::Expr;

/// Enough independent totals to hide the latency of an addition.
constexpr int kAccumulators = 4;
/// The vectors per step of a loop with no loops inside: more only lengthen the code.
constexpr int kInnermostVectors = 4;
/// A tile whose extent is not known may have this many, since its tail goes vector by vector.
constexpr int kOpenEndedVectors = 8;
constexpr int kMostSliceLanes = kMostRepackedLanes;
/// A matrix of this many entries is beyond the second-level cache, and gains from prefetches.
constexpr double kEntriesToPrefetch = 1e5;
/// The mean fiber length from which runs win more than their idle lanes lose.
constexpr double kFiberForRuns = 2;
/// The same for runs that gather, where a plain loop's end would be foreseen.
constexpr double kSteadyFiberForRuns = 6;
constexpr double kFiberToCompare = 4;
/// With its operands, a larger result would not stay in the last cache.
constexpr double kBytesToStream = 14e6;
/// A smaller one already pushes out the rows that a sparse operand gathers.
constexpr double kBytesToStreamBesideGathers = 3e6;
constexpr std::int64_t kLongRowBytes = 4096;
constexpr double kTermsPerFlagGroup = 12;
constexpr double kMostListedTerms = 64;
/// Long fibers of like length tend to come from meshes, whose hits and misses a processor predicts.
constexpr double kPredictableFiber = 16;

bool walks_one_fiber(const plan::Loop& loop) {
  return loop.moves.size() == 1 && !loop.dense_gate && loop.has_unit_slopes();
}

class Scheduler {
 public:
  Scheduler(const plan::Plan& plan, const plan::Nest& nest)
      : plan_(plan), nest_(nest), sparsity_(plan.types, plan.extents, plan.exact_extents) {
    sparsity_.use_tests(nest.uses_tests);
  }

  Schedule run() {
    for (const int index : nest_.outer) {
      add_tile(index, nest_.body);
    }
    std::vector<Expr> reductions;
    const auto collect = [&](const Expr& node) {
      if (node->kind == Kind::Reduce) {
        reductions.push_back(node);
      }
    };
    visit(nest_.body, collect);

    const plan::IndexSet pinned = plan::pinned_indices(nest_.body);
    for (const Expr& reduce : reductions) {
      for (const int index : reduce->indices) {
        add_tile(index, reduce->operands[0]);
      }
      if (!pinned.contains(reduce->indices[0])) {
        schedule_innermost(*reduce);
        unroll_window(*reduce);
        choose_comparison(reduce->indices.back(), reduce->operands[0]);
      }
    }
    if (reductions.size() == 1 && pinned.empty() && !nest_.uses_tests) {
      propose_slicing(*reductions[0]);
      propose_groups(*reductions[0]);
    }
    collapse_loops();
    choose_stored_runs();
    if (!nest_.outer.empty()) {
      choose_comparison(nest_.outer.back(), nest_.body);
    }
    choose_flag_tiers();
    choose_prefill();
    choose_streams();
    find_streamed(nest_.body, nest_.outer);
    schedule_.prefetches = find_prefetches(plan_, nest_, schedule_);
    return std::move(schedule_);
  }

 private:
  /// How many totals that vary with `index` are open at once.
  static int open_totals(const Expr& expr, int index) {
    int inner = 0;
    for (const Expr& operand : expr->operands) {
      inner = std::max(inner, open_totals(operand, index));
    }
    return inner + (expr->kind == Kind::Reduce && expr->free.contains(index) ? 1 : 0);
  }

  /// Whether some value of the loop is put together lane by lane, which makes long code.
  [[nodiscard]] bool works_by_lane(const Expr& body, int index) const {
    bool found = false;
    visit(body, [&](const Expr& node) {
      const bool gathers =
          node->kind == Kind::Access && !plan::reads_neighbours(plan_, *node, index);
      const bool calls = node->kind == Kind::Call && ir::calls_library(work_of(*node), node->dtype);
      found = found || (node->free.contains(index) && (gathers || calls));
    });
    return found;
  }

  void add_tile(int index, const Expr& body) {
    if (!nest_.loops.at(index).vectorized) {
      return;
    }
    const std::int64_t extent = plan_.extents[index];
    const bool is_known = plan_.indices[index].exact && index != nest_.split_index &&
                          !nest_.loops.at(index).is_limited();
    const bool has_inner_loops = body->reduces || (nest_.scatter && index != nest_.outer.back() &&
                                                   std::ranges::count(nest_.outer, index) > 0);
    Tile tile{plan::vector_lanes(plan_.target, body, index)};
    while (is_known && tile.lanes > 2 && tile.lanes / 2 >= extent) {
      tile.lanes /= 2;
    }
    const int parts = is_complex(body->dtype) ? 2 : 1;
    int most = plan_.target.unit.registers / 2 / parts / std::max(1, open_totals(body, index));
    most = std::min(most, has_inner_loops || is_known ? most : kInnermostVectors);
    // A function such as exp needs registers of its own, and leaves time to fetch what comes next.
    const bool is_slow = has_function(body, index);
    most = is_slow ? std::min(most, kInnermostVectors) : most;
    tile.fetches_ahead = is_slow;
    most = works_by_lane(body, index) ? 1 : std::max(most, 1);
    const std::int64_t vectors = ceil_divide(extent, tile.lanes);
    if (is_known) {
      tile.extent = extent;
      tile.vectors = static_cast<int>(ceil_divide(vectors, ceil_divide(vectors, most)));
    } else {
      const auto filled = std::bit_floor(static_cast<std::uint64_t>(
          std::max<std::int64_t>(vectors / (nest_.is_in_tile ? 1 : 2), 1)));
      tile.vectors =
          static_cast<int>(std::min<std::uint64_t>(std::min(most, kOpenEndedVectors), filled));
    }
    // A short reduction overlaps with the next one instead.
    const auto chains = std::max<std::int64_t>(is_known ? vectors / kAccumulators : vectors, 1);
    tile.accumulators =
        static_cast<int>(std::min<std::int64_t>({chains, tile.vectors, kAccumulators}));
    schedule_.tiles[index] = tile;
  }

  /// Straight code lets the tests of a window's edges, and its weights, leave the loops around it,
  /// if the registers can hold those.
  void unroll_window(const lang::Node& reduce) {
    const Expr& body = reduce.operands[0];
    const auto is_short = [&](int index) {
      const plan::Loop& loop = nest_.loops.at(index);
      return plan_.indices[index].exact && index != nest_.split_index && !loop.vectorized &&
             !loop.is_limited();
    };
    if (!nest_.cursors.empty() || body->reduces || !is_cheap(body) || schedule_.tiles.size() != 1 ||
        !has_node(body, [](const Expr& node) { return is_padded(node); }) ||
        !std::ranges::all_of(reduce.indices, is_short)) {
      return;
    }
    const double weights = plan::most_values(plan_, reduce.indices);
    if (weights * (schedule_.tiles.begin()->second.vectors + 0.5) <= plan_.target.unit.registers) {
      schedule_.unrolled |= plan::IndexSet(reduce.indices);
    }
  }

  /// Whether `body` takes a function such as exp at each value of `index`.
  static bool has_function(const Expr& body, int index) {
    return has_node(body, [&](const Expr& node) {
      return node->kind == Kind::Call && node->free.contains(index) &&
             (is_transcendental(node->op) || work_of(*node) == Op::Power);
    });
  }

  /// Whether computing `body` is a handful of instructions.
  static bool is_cheap(const Expr& body) {
    return !has_node(body, [](const Expr& node) {
      const Op op = node->kind == Kind::Call ? work_of(*node) : Op::Add;
      return is_transcendental(op) || is_division(op) || op == Op::Power;
    });
  }

  /// Whether the loop over `index` walks along the last level of one operand, and moves no other.
  [[nodiscard]] bool walks_values(int index) const {
    const plan::Loop& loop = nest_.loops.at(index);
    if (!walks_one_fiber(loop)) {
      return false;
    }
    const plan::Move& driver = loop.moves[0];
    const plan::Storage& storage = plan_.tensors[nest_.cursors[driver.cursor].access->id];
    const auto moves_here = [&](const plan::Cursor& cursor) {
      return cursor.access->free.contains(index);
    };
    return driver.level + 1 == storage.format.depth() &&
           plan::type_at(storage, driver.level).is_list &&
           std::ranges::count_if(nest_.cursors, moves_here) == 1;
  }

  /// Values that share an operand's pattern are computed in vectors, unless it would take more to
  /// gather their other operands.
  void choose_stored_runs() {
    const Expr& body = nest_.body;
    if (nest_.assembly != plan::Assembly::SharedPattern || nest_.scatter || body->reduces ||
        body->can_fail || plan_.tensors[nest_.tensor].unit_mode >= 0 ||
        !walks_values(nest_.outer.back())) {
      return;
    }
    const int index = nest_.outer.back();
    if (!is_cheap(body) || !needs_coordinate(body, index)) {
      schedule_.runs[index] =
          std::min(plan::vector_lanes(plan_.target, body, index), kMostSliceLanes);
    }
  }

  void schedule_innermost(const lang::Node& reduce) {
    const int index = reduce.indices.back();
    const plan::Loop& loop = nest_.loops.at(index);
    const Expr& body = reduce.operands[0];
    if (body->reduces || body->can_fail || !schedule_.tiles.empty() ||
        !sparsity_.skips_fill(reduce) || loop.dense_gate) {
      return;
    }
    const plan::Move& driver = loop.moves[0];
    const plan::Storage& storage = plan_.tensors[nest_.cursors[driver.cursor].access->id];
    const LevelStatistics& level = storage.levels[driver.level];
    const auto is_long_and_regular = [&](double length) {
      return level.fanout >= length && level.skew < 2;
    };
    const plan::Seek seek = loop.moves.back().seek;
    if (loop.moves.size() == 2 && is_cheap(body) &&
        (seek == plan::Seek::Step ||
         (seek == plan::Seek::Table && !is_long_and_regular(kPredictableFiber)))) {
      schedule_.unguarded.insert(index);
    }
    const bool is_spread =
        loop.moves.size() == 2 && seek == plan::Seek::Table && can_spread(reduce);
    if ((walks_values(index) || is_spread) && plan_.target.compares_blocks() &&
        level.fanout >= (level.is_steady && is_cheap(body) && needs_coordinate(body, index)
                             ? kSteadyFiberForRuns
                             : kFiberForRuns) &&
        (is_commutative(reduce) || is_long_and_regular(kPredictableFiber) ||
         !needs_coordinate(body, index))) {
      schedule_.runs[index] = run_width(body, index, level, is_spread);
      if (is_spread) {
        schedule_.value_tables.emplace(loop.moves[1].cursor, loop.moves[1].level);
        schedule_.unguarded.insert(index);
      }
    }
  }

  /// Whether swapping two totals changes no bit. In a min of floats, it may change a zero's sign.
  static bool is_commutative(const lang::Node& reduce) {
    return reduce.op == Op::Add || !is_inexact(reduce.dtype);
  }

  /// Lanes that gather are dear, so those runs are short, unless a longer one holds most fibers.
  [[nodiscard]] int run_width(const Expr& body, int index, const LevelStatistics& level,
                              bool is_spread) const {
    constexpr int kShortRun = 4;
    constexpr int kLongestRun = 32;
    const int lanes = plan::vector_lanes(plan_.target, body, index);
    const auto covering =
        static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min(1.4 * level.fanout, 64.0))));
    if (is_spread || needs_coordinate(body, index)) {
      const bool is_wide = (level.fanout > kShortRun && covering == 2 * kShortRun) ||
                           (level.skew >= 4 && lanes > kShortRun);
      return is_wide || !is_cheap(body) ? 2 * kShortRun : kShortRun;
    }
    return std::min({covering, is_cheap(body) ? 4 * lanes : lanes, kLongestRun});
  }

  /// Whether the second of a sum's two fibers is a plain factor, whose values a table can hold.
  [[nodiscard]] bool can_spread(const lang::Node& sum) const {
    const int index = sum.indices.back();
    const plan::Loop& loop = nest_.loops.at(index);
    const auto is_last_list = [&](const plan::Move& move) {
      const lang::Node& access = *nest_.cursors[move.cursor].access;
      const plan::Storage& storage = plan_.tensors[access.id];
      return move.level + 1 == storage.format.depth() &&
             plan::type_at(storage, move.level).is_list &&
             access.fits[storage.format.levels[move.level].mode] == lang::Fit::Exact;
    };
    const plan::Cursor& spread = nest_.cursors[loop.moves[1].cursor];
    const auto is_spread = [&](const Expr& factor) {
      return (is_call(factor, Op::Cast) ? factor->operands[0] : factor) == spread.access;
    };
    const DType dtype = spread.access->dtype;
    return sum.op == Op::Add && is_cheap(sum.operands[0]) && spread.uses == 1 &&
           std::ranges::all_of(loop.moves, is_last_list) && !is_complex(dtype) && !is_half(dtype) &&
           plan_.types[spread.access->id].fill.is_zero() &&
           std::ranges::any_of(flatten(sum.operands[0], Op::Multiply), is_spread);
  }

  /// Slices suit a matrix whose rows are each reduced to one number, with all else dense.
  void propose_slicing(const lang::Node& reduce) {
    if (nest_.outer.size() != 1 || !schedule_.tiles.empty() || !reduces_rows(reduce)) {
      return;
    }
    const lang::Node& access = *nest_.cursors[0].access;
    const plan::Storage& storage = plan_.tensors[access.id];
    const int column = reduce.indices[0];
    const bool repacks = plan::type_at(storage, 1).run_in_lanes == nullptr;
    if (repacks && !storage.constant &&
        (storage.is_blocked() || !needs_coordinate(reduce.operands[0], column))) {
      return;
    }
    const auto run = schedule_.runs.find(column);
    // A constant's order of summing is free, but four totals let it keep longer rows.
    const int own = run != schedule_.runs.end() ? run->second : 1;
    const int totals = !storage.constant ? own : repacks && drifts(reduce.op, reduce.dtype) ? 4 : 1;
    schedule_.slicing = {
        .tensor = access.id,
        .column_index = column,
        .lanes =
            std::min(plan::vector_lanes(plan_.target, reduce.operands[0], column), kMostSliceLanes),
        .prefetches = storage.entries() > kEntriesToPrefetch,
        .totals = totals,
        .commutes = is_commutative(reduce),
        .repacks = repacks,
        .sum = &reduce,
        .storage = storage,
        .values = access.dtype};
  }

  /// Groups suit a matrix whose rows are each reduced to a row of vectors, with all else dense.
  void propose_groups(const lang::Node& reduce) {
    if (nest_.outer.size() != 2 || !schedule_.tiles.contains(nest_.outer[1]) ||
        schedule_.tiles.size() != 1 || !reduces_rows(reduce) ||
        !reduce.free.contains(nest_.outer[1]) || !nest_.companions.empty() ||
        is_complex(reduce.dtype) || !is_cheap(nest_.body)) {
      return;
    }
    const lang::Node& access = *nest_.cursors[0].access;
    const plan::Storage& storage = plan_.tensors[access.id];
    if (plan::type_at(storage, 1).is_list && (storage.constant || !storage.is_blocked())) {
      schedule_.slicing = {.tensor = access.id,
                           .column_index = reduce.indices[0],
                           .prefetches = storage.entries() > kEntriesToPrefetch,
                           .repacks = true,
                           .sum = &reduce,
                           .storage = storage,
                           .values = access.dtype};
    }
  }

  /// Whether `reduce` runs along each row of the nest's one sparse operand.
  bool reduces_rows(const lang::Node& reduce) {
    if (nest_.assembly != plan::Assembly::Dense || nest_.cursors.size() != 1 ||
        reduce.indices.size() != 1 || nest_.scatter || nest_.state || nest_.body->can_fail ||
        !sparsity_.skips_fill(reduce)) {
      return false;
    }
    const lang::Node& access = *nest_.cursors[0].access;
    const bool reads_another = has_node(nest_.body, [&](const Expr& node) {
      return node->kind == Kind::Access && plan_.types[node->id].sparse && node->id != access.id;
    });
    return !reads_another && access.fits == std::vector{lang::Fit::Exact, lang::Fit::Exact} &&
           !plan::is_compressed(plan_.tensors[access.id], 0) &&
           plan::subscript_at(plan_, access, 0)->id == nest_.outer[0] &&
           nest_.split_index == nest_.outer[0] &&
           plan::subscript_at(plan_, access, 1)->id == reduce.indices[0] &&
           walks_one_fiber(nest_.loops.at(reduce.indices[0]));
  }

  /// For an innermost loop over several lists.
  void choose_comparison(int index, const Expr& body) {
    const plan::Loop& loop = nest_.loops.at(index);
    const auto is_plain = [&](const plan::Move& move) {
      const lang::Node& access = *nest_.cursors[move.cursor].access;
      const plan::Storage& storage = plan_.tensors[access.id];
      return move.seek <= plan::Seek::Gallop && plan::type_at(storage, move.level).is_list &&
             storage.coordinates[move.level] == DType::Int32 &&
             storage.levels[move.level].fanout >= kFiberToCompare && move.level > 0 &&
             access.fits[storage.format.levels[move.level].mode] == lang::Fit::Exact &&
             nest_.cursors[move.cursor].access->free == body->free;
    };
    if (loop.moves.size() > 1 && !loop.dense_gate && !loop.is_limited() && !body->reduces &&
        is_cheap(body) && plan_.target.compares_blocks() &&
        std::ranges::all_of(loop.moves, is_plain)) {
      schedule_.compares_fibers.insert(index);
    }
  }

  /// Whether `expr` depends on `index` in any way but through the sparse levels of its accesses.
  [[nodiscard]] bool needs_coordinate(const Expr& expr, int index) const {
    if (expr->kind == Kind::Access && plan_.types[expr->id].sparse) {
      return false;
    }
    return (expr->kind == Kind::Index && expr->id == index) ||
           std::ranges::any_of(expr->operands, [&](const Expr& operand) {
             return needs_coordinate(operand, index);
           });
  }

  void collapse_loops() {
    if (nest_.assembly != plan::Assembly::SharedPattern || nest_.cursors.size() != 1) {
      return;
    }
    const lang::Node& access = *nest_.cursors[0].access;
    const auto runs_over = [&](int level) {
      return plan::subscript_at(plan_, access, level)->id == nest_.outer[level];
    };
    for (int level = 0; level + 1 < plan::sparse_depth(plan_.tensors[nest_.tensor].format);
         ++level) {
      if (!runs_over(level) || !runs_over(level + 1) ||
          !plan::type_at(plan_.tensors[access.id], level + 1).is_list ||
          needs_coordinate(nest_.body, nest_.outer[level])) {
        return;
      }
      schedule_.collapsed.insert(nest_.outer[level]);
    }
  }

  /// A drain reads the whole top tier, 64 flags at a time, which must stay well below the terms.
  void choose_flag_tiers() {
    if (nest_.workspace != plan::Workspace::Dense) {
      return;
    }
    const plan::Storage& result = plan_.tensors[nest_.tensor];
    const double drains = std::max(nest_.loops.at(nest_.outer[nest_.direct_levels]).runs, 1.0);
    const double terms = nest_.loops.at(nest_.outer.back()).iterations / drains;
    if (terms <= kMostListedTerms && result.sizes[result.format.levels.back().mode] > 64 * 64) {
      schedule_.flag_tiers = 0;
      return;
    }
    const double most_groups = std::max(terms / kTermsPerFlagGroup, 1.0);
    double groups = result.sizes[result.format.levels.back().mode] / 64;
    while (groups > most_groups) {
      groups /= 64;
      ++schedule_.flag_tiers;
    }
  }

  /// Whether an outer loop may pass over entries that the result stores.
  bool skips_entries() {
    const plan::Condition condition =
        plan::condition_of(plan_, nest_.cursors, sparsity_.of(nest_.body).support);
    if (!tests_in(condition).empty()) {
      return true;
    }
    const plan::IndexSet outer(nest_.outer);
    for (int cursor = 0; cursor < std::ssize(nest_.cursors); ++cursor) {
      const lang::Node& access = *nest_.cursors[cursor].access;
      const plan::Storage& storage = plan_.tensors[access.id];
      for (int level = 0; mentions(condition, cursor) && level < nest_.cursors[cursor].depth;
           ++level) {
        if (!plan::subscript_at(plan_, access, level)->free.is_subset_of(outer)) {
          break;
        }
        if (plan::is_compressed(storage, level) ||
            access.fits[storage.format.levels[level].mode] >= lang::Fit::Padded) {
          return true;
        }
      }
    }
    return false;
  }

  /// Whether a loop over a dense level below the result's compressed ones moves any cursor.
  [[nodiscard]] bool blocks_have_gaps() const {
    const plan::IndexSet above{std::span(nest_.outer).first(nest_.direct_levels)};
    const plan::IndexSet below = plan::IndexSet(nest_.outer) - above;
    for (const plan::Cursor& cursor : nest_.cursors) {
      for (int level = 0; level < cursor.depth; ++level) {
        if (!(plan::subscript_at(plan_, *cursor.access, level)->free & below).empty()) {
          return true;
        }
      }
    }
    return nest_.uses_tests;
  }

  void choose_prefill() {
    const bool has_blocks = plan_.tensors[nest_.tensor].unit_mode >= 0;
    const bool appends = nest_.assembly == plan::Assembly::Append;
    if ((appends && !has_blocks) || nest_.assembly == plan::Assembly::List) {
      return;
    }
    if (nest_.scatter) {
      schedule_.prefill = identity_of(*nest_.scatter, nest_.stored_type());
    } else if (appends ? blocks_have_gaps()
                       : nest_.assembly == plan::Assembly::Dense && skips_entries()) {
      schedule_.prefill = sparsity_.of(nest_.body).fill;
    }
  }

  void find_streamed(const Expr& expr, std::vector<int> loops) {
    constexpr double kCachesToStream = 4;
    if (expr->kind == Kind::Access && !loops.empty() && !nest_.is_in_tile &&
        schedule_.tiles.contains(loops.back()) && expr->free == plan::IndexSet(loops) &&
        bytes_of(plan_, expr->id) >
            kCachesToStream * static_cast<double>(plan_.target.cache_bytes)) {
      schedule_.streamed.insert(expr.get());
    }
    loops.insert(loops.end(), expr->indices.begin(), expr->indices.end());
    for (const Expr& operand : expr->kind == Kind::Access ? std::vector<Expr>() : expr->operands) {
      find_streamed(operand, loops);
    }
  }

  /// A cache line that takes streamed and plain stores is slow, so rows must be long or whole
  /// lines.
  void choose_streams() {
    const DType dtype = nest_.body->dtype;
    if (nest_.assembly > plan::Assembly::SharedPattern || nest_.scatter || nest_.is_in_tile ||
        nest_.outer.empty() || schedule_.prefill || size_of(dtype) < 4 || is_complex(dtype) ||
        bytes_of(plan_, nest_.tensor) < (nest_.body->reduces && !nest_.cursors.empty()
                                             ? kBytesToStreamBesideGathers
                                             : kBytesToStream)) {
      return;
    }
    const int index = nest_.outer.back();
    const auto row_bytes = plan_.extents[index] * static_cast<std::int64_t>(size_of(dtype));
    const bool is_flat = schedule_.runs.contains(index) &&
                         std::ssize(schedule_.collapsed.items()) + 1 == std::ssize(nest_.outer);
    schedule_.streams =
        is_flat || (schedule_.tiles.contains(index) &&
                    (row_bytes >= kLongRowBytes ||
                     (plan_.indices[index].exact && row_bytes % Buffer::kAlignment == 0)));
  }

  const plan::Plan& plan_;
  const plan::Nest& nest_;
  lang::SparsityAnalysis sparsity_;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const plan::Plan& plan, const plan::Nest& nest) {
  return Scheduler(plan, nest).run();
}

int checkable_index(const plan::Plan& plan, const plan::Nest& nest) {
  const auto may_skip = [](const Expr& node) { return is_call(node, Op::Where) && node->reduces; };
  if (nest.assembly != plan::Assembly::Dense || nest.cursors.size() != 1 || nest.uses_tests ||
      nest.state || nest.body->can_fail || !nest.companions.empty() ||
      has_node(nest.body, may_skip)) {
    return -1;
  }
  const lang::Node& access = *nest.cursors[0].access;
  if (access.fits != std::vector{lang::Fit::Exact, lang::Fit::Exact}) {
    return -1;
  }
  const plan::Loop& rows = nest.loops.at(plan::subscript_at(plan, access, 0)->id);
  const int column = plan::subscript_at(plan, access, 1)->id;
  const plan::Loop& entries = nest.loops.at(column);
  const bool reads_all = access.free.items().size() == 2 && !rows.is_limited() &&
                         !entries.is_limited() && walks_one_fiber(entries) &&
                         entries.moves[0].seek == plan::Seek::Drive && column != nest.split_index;
  return reads_all ? column : -1;
}

}  // namespace fibril::cpu
