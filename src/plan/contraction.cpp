#include "plan/contraction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "lang/print.hpp"
#include "lang/specials.hpp"
#include "plan/algebra.hpp"
#include "plan/in_place.hpp"
#include "plan/loop_order.hpp"
#include "plan/members.hpp"
#include "plan/operands.hpp"
#include "plan/product.hpp"
#include "plan/rewrites.hpp"

namespace fibril::plan {
namespace {

// These trade planning time for the chance of a better contraction order.
constexpr std::size_t kExhaustiveSplits = 5;
constexpr int kEffortForExhaustive = 800;
/// A nest with more loops than this is costed only when nothing has been split from it yet.
constexpr std::size_t kLoopsWorthCosting = 7;

/// A stored piece's modes, in the order in which it mentions them. An index that only dense
/// operands have, and along which they run, goes last.
std::vector<int> modes_of(const Plan& plan, const Expr& piece) {
  std::vector<int> modes;
  IndexSet rows;
  IndexSet others;
  visit(piece, [&](const Expr& node) {
    if (node->kind == lang::Kind::Index && piece->free.contains(node->id) &&
        std::ranges::count(modes, node->id) == 0) {
      modes.push_back(node->id);
    }
    for (int mode = 0; node->kind == lang::Kind::Access && mode < std::ssize(node->operands);
         ++mode) {
      (mode == plan.tensors[node->id].unit_mode ? rows : others) |= node->operands[mode]->free;
    }
  });
  std::ranges::stable_sort(modes, {},
                           [last = rows - others](int index) { return last.contains(index); });
  return modes;
}

class RouteSearch {
 public:
  explicit RouteSearch(Draft& draft) : draft_(draft) {}

  const Route& best(const Goal& goal, bool is_whole) {
    const std::string key = describe(goal);
    if (!known_.contains(key)) {
      Route route = search(goal, is_whole);
      known_.emplace(key, std::move(route));
    }
    return known_.at(key);
  }

 private:
  static std::string describe(const Goal& goal) {
    const auto tensor = [](int id) { return "t" + std::to_string(id); };
    const auto index = [](int id) { return "i" + std::to_string(id); };
    const auto extent = [](int id) { return "n" + std::to_string(id); };
    return join(goal.indices, ",", index) + (goal.is_output ? " output " : " = ") +
           print(goal.expr, lang::Names{tensor, index, extent});
  }

  Route search(const Goal& goal, bool is_whole) {
    check_interrupt();
    std::vector<Split> splits =
        draft_.request.fuse ? std::vector<Split>() : find_splits(draft_, goal.expr);
    if (!draft_.request.fuse && draft_.request.order.empty()) {
      std::ranges::move(find_operand_splits(draft_.plan, goal.expr), std::back_inserter(splits));
    }
    if (!draft_.request.order.empty()) {
      // The user's order is for the nest as written, so products stay whole.
      std::erase_if(splits, [&](const Split& split) { return !occurs_in(split.piece, goal.expr); });
    }
    Route least{.cycles = std::numeric_limits<double>::infinity()};
    if (is_whole || splits.empty() || loops_of(goal).size() <= kLoopsWorthCosting ||
        as_product(draft_, goal)) {
      least = single_nest(goal);
    }
    if (!splits.empty() &&
        (splits.size() > kExhaustiveSplits || draft_.effort > kEffortForExhaustive)) {
      splits = {*std::ranges::min_element(
          splits, {}, [&](const Split& split) { return size_of(split.piece); })};
    }
    for (const Split& split : splits) {
      Route route = best({split.piece, modes_of(draft_.plan, split.piece)}, false);
      if (route.cycles + draft_.plan.target.step_cycles >= least.cycles) {
        continue;
      }
      Goal remainder = goal;
      remainder.expr = split.rest(
          lang::make_access(route.tensor, split.piece->dtype, modes_of(draft_.plan, split.piece)));
      const Route& rest = best(remainder, false);
      if (route.cycles + rest.cycles < least.cycles) {
        route.steps.insert(route.steps.end(), rest.steps.begin(), rest.steps.end());
        least = {std::move(route.steps), rest.tensor, route.cycles + rest.cycles};
      }
    }
    return least;
  }

  static bool occurs_in(const Expr& piece, const Expr& expr) {
    bool found = false;
    visit(expr, [&](const Expr& node) { found = found || node == piece; });
    return found;
  }

  /// A quick measure of a piece: the terms that it adds up and the entries that it stores.
  double size_of(const Expr& piece) {
    const Expr& terms = piece->kind == lang::Kind::Reduce ? piece->operands[0] : piece;
    constexpr double kEntryWeight = 4;
    return draft_.density(terms) * draft_.volume(terms->free.items()) +
           kEntryWeight * draft_.density(piece) * draft_.volume(piece->free.items());
  }

  Route single_nest(const Goal& goal) {
    Candidate candidate = best_nest(draft_, goal);
    if (std::optional<Candidate> product = as_product(draft_, goal);
        product && product->cycles < candidate.cycles) {
      candidate = std::move(*product);
    }
    // Where all runs on one thread, a product of operands in the cache needs no driver.
    if (std::optional<Nest> product = std::isinf(draft_.plan.target.task_cycles)
                                          ? as_product_in_place(draft_, goal)
                                          : std::nullopt) {
      const double cycles = product->cycles;
      candidate = {
          {}, std::move(*product), dense_storage(draft_, goal.indices, goal.format), cycles};
    }
    const Nest& nest = candidate.nest;
    const lang::Sparsity& sparsity = draft_.sparsity.of(nest.body);
    lang::TensorType type{.dtype = nest.body->dtype, .fill = sparsity.fill};
    type.specials = specials_of(goal.expr, draft_.plan.types);
    candidate.result.name.clear();
    candidate.result.indices = nest.indices;
    Route route{{candidate.copies.begin(), candidate.copies.end()},
                draft_.add_tensor(std::move(candidate.result), type),
                candidate.cycles};
    candidate.nest.tensor = route.tensor;
    route.steps.emplace_back(std::move(candidate.nest));
    return route;
  }

  Draft& draft_;
  std::map<std::string, Route> known_;
};

/// Bounded loops must be this many times cheaper, since they cannot join a region.
constexpr double kGainToBoundOutput = 1.5;
constexpr double kGainToBound = 3;
/// A region skips the closed tiles of a product under a band this wide, which is faster.
constexpr double kWideBand = 32;

Route search_route(Draft& draft, const Goal& goal) {
  draft.start_search();
  return RouteSearch(draft).best(goal, true);
}

/// The cheapest of `goal` as it is written and as each rewrite has it.
Route route_with_rewrites(Draft& draft, const Goal& goal) {
  Route least = search_route(draft, goal);
  if (draft.request.fuse || !draft.request.order.empty()) {
    return least;
  }
  double limit = least.cycles;
  for (const Rewrite& rewrite : kRewrites) {
    Route route;
    const auto store = [&](const Expr& piece) {
      const std::vector<int> modes = modes_of(draft.plan, piece);
      Route own = best_route(draft, {.expr = merge_reductions(piece), .indices = modes});
      std::ranges::move(own.steps, std::back_inserter(route.steps));
      route.cycles += own.cycles;
      return lang::make_access(own.tensor, piece->dtype, modes);
    };
    const auto copy = [&](int tensor, const Format& format) {
      const Conversion conversion = draft.conversion(tensor, format);
      route.steps.emplace_back(conversion);
      route.cycles += conversion.cycles;
      return conversion.tensor;
    };
    Goal rewritten = goal;
    rewritten.expr = rewrite.apply(draft, goal.expr, {store, copy});
    if (rewritten.expr == goal.expr) {
      continue;
    }
    Route rest = search_route(draft, rewritten);
    const double gain = std::pow(draft.plan.target.gain_to_rewrite, rewrite.caution);
    if ((route.cycles + rest.cycles) * gain < limit) {
      std::ranges::move(rest.steps, std::back_inserter(route.steps));
      least = {std::move(route.steps), rest.tensor, route.cycles + rest.cycles};
      limit = least.cycles * gain;
    }
  }
  return least;
}

/// Whether another index bounds the loop on one side alone. Its mean length says little then: a
/// causal mask with many more keys than queries leaves most of them none.
bool is_triangle(const Loop& loop) {
  if (loop.limits.size() != 1 || (loop.limits[0].low && loop.limits[0].high)) {
    return false;
  }
  const Expr& end = loop.limits[0].low ? loop.limits[0].low : loop.limits[0].high;
  return end && !end->free.empty();
}

bool suits_a_region(const Route& plain, const Route& bounded, const Goal& goal) {
  const auto any_nest = [](const Route& route, FunctionRef<bool(const Nest&)> test) {
    return std::ranges::any_of(route.steps, [&](const Step& step) {
      return std::holds_alternative<Nest>(step) && test(std::get<Nest>(step));
    });
  };
  const auto is_wide = [](const auto& entry) {
    const Loop& loop = entry.second;
    return loop.is_limited() && (loop.iterations >= kWideBand * loop.runs || is_triangle(loop));
  };
  return (!goal.is_output || plain.steps.size() > 1) &&
         any_nest(plain, [](const Nest& nest) { return nest.product.has_value(); }) &&
         any_nest(bounded,
                  [&](const Nest& nest) { return std::ranges::any_of(nest.loops, is_wide); });
}

}  // namespace

Route best_route(Draft& draft, const Goal& goal) {
  const auto route_using = [&](bool tests) {
    const bool before = draft.sparsity.uses_tests();
    draft.sparsity.use_tests(tests);
    Route route = route_with_rewrites(draft, goal);
    draft.sparsity.use_tests(before);
    return route;
  };
  if (const std::optional<Goal> apart = as_reshape(draft, goal)) {
    const Expr& read = apart->expr;
    const bool is_stored =
        draft.request.is_network && read->kind == lang::Kind::Access &&
        same_expr(read, lang::make_access(read->id, read->dtype, apart->indices)) &&
        draft.plan.tensors[read->id].unit_mode + 1 == std::ssize(apart->indices) &&
        draft.plan.tensors[read->id].format == apart->format;
    Route route = is_stored ? Route{{}, read->id} : best_route(draft, *apart);
    const int joined =
        draft.add_tensor(dense_storage(draft, goal.indices), draft.plan.types[route.tensor]);
    route.steps.emplace_back(
        Conversion{std::exchange(route.tensor, joined), joined, Conversion::Kind::Join});
    return route;
  }
  if (holds_scatter(goal.expr)) {
    return route_using(true);
  }
  Route plain = route_using(false);
  const auto is_test = [&](const Expr& node) {
    return node->kind == lang::Kind::Call && is_comparison(node->op) &&
           lang::solvable_index({node.get(), node->op != Op::NotEqual}, draft.plan.extents) >= 0;
  };
  if (!goal.may_use_tests || !has_node(goal.expr, is_test)) {
    return plain;
  }
  Route bounded = route_using(true);
  const double gain = std::min(goal.is_output ? kGainToBoundOutput : kGainToBound,
                               draft.plan.target.gain_to_rewrite);
  const bool is_better =
      bounded.cycles * gain < plain.cycles && !suits_a_region(plain, bounded, goal);
  return std::move(is_better ? bounded : plain);
}

}  // namespace fibril::plan
