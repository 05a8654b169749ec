#include "plan/loop_order.hpp"

#include <algorithm>
#include <set>

#include "plan/cursors.hpp"

namespace fibril::plan {
namespace {

using Order = std::vector<int>;

// These trade planning time for the chance of a better order.
constexpr std::size_t kExhaustiveLoops = 4;
constexpr std::size_t kImprovedLoops = 7;
constexpr std::size_t kSeeds = 3;
constexpr int kEffortForImproving = 500;
/// Costs do not count that memory takes short rows half as fast when they lie apart.
constexpr double kGainToScatterRows = 1.5;

class OrderSearch {
 public:
  OrderSearch(Draft& draft, const Goal& goal)
      : draft_(draft), goal_(goal), loops_(loops_of(goal)) {}

  Candidate run() {
    for (const Order& seed : seeds()) {
      consider(seed);
      consider(with_points_early(seed));
    }
    if (loops_.size() <=
        (draft_.effort < kEffortForImproving ? kExhaustiveLoops : kExhaustiveLoops - 1)) {
      Order order = IndexSet(loops_).items();
      while (std::ranges::next_permutation(order).found) {
        consider(order);
      }
      consider(order);
    } else if (loops_.size() <= kImprovedLoops) {
      while (draft_.effort < kEffortForImproving && improve()) {
      }
    }
    return std::move(best_);
  }

 private:
  /// The places that the named indices hold, given to them in the order that was asked for.
  [[nodiscard]] Order obey(Order order) const {
    const std::vector<std::string>& names = draft_.request.order;
    const auto place_of = [&](int index) {
      return std::ranges::find(names, draft_.plan.indices[index].name) - names.begin();
    };
    Order named;
    std::ranges::copy_if(order, std::back_inserter(named),
                         [&](int index) { return place_of(index) < std::ssize(names); });
    std::ranges::stable_sort(named, {}, place_of);
    auto next = named.begin();
    for (int& index : order) {
      index = place_of(index) < std::ssize(names) ? *next++ : index;
    }
    return order;
  }

  /// Whether `order` writes a dense result here and there, though no operand is as large and could
  /// gain by it.
  [[nodiscard]] bool scatters_rows(const Order& order) const {
    const auto is_whole = [&](const Expr& node) {
      return node->kind == lang::Kind::Access && node->free.items().size() == order.size();
    };
    return order != goal_.indices && !goal_.expr->reduces &&
           goal_.format == Format::row_major(static_cast<int>(order.size())) &&
           !has_node(goal_.expr, is_whole);
  }

  bool consider(const Order& proposal) {
    Order order = obey(proposal);
    if (!tried_.insert(order).second) {
      return false;
    }
    Candidate candidate = best_with_order(draft_, goal_, order);
    const double cycles = candidate.cycles * (scatters_rows(order) ? kGainToScatterRows : 1);
    const bool is_better = tried_.size() == 1 || cycles < least_cycles_;
    if (is_better) {
      least_cycles_ = cycles;
      best_ = std::move(candidate);
      best_order_ = std::move(order);
    }
    return is_better;
  }

  bool improve() {
    const Order start = best_order_;
    bool improved = false;
    for (std::ptrdiff_t from = 0; from < std::ssize(start); ++from) {
      for (std::ptrdiff_t to = 0; to < std::ssize(start); ++to) {
        Order order = start;
        order.erase(order.begin() + from);
        order.insert(order.begin() + to, start[from]);
        improved = consider(order) || improved;
      }
    }
    return improved;
  }

  /// `order`, followed by the indices of one connected access after another, each in storage order.
  [[nodiscard]] Order extend(Order order, std::vector<const lang::Node*> accesses) const {
    const auto append = [&](int index) {
      if (std::ranges::count(order, index) == 0) {
        order.push_back(index);
      }
    };
    while (!accesses.empty()) {
      const IndexSet placed(order);
      auto next = std::ranges::find_if(
          accesses, [&](const lang::Node* access) { return !(access->free & placed).empty(); });
      next = next == accesses.end() ? accesses.begin() : next;
      for (int level = 0; level < std::ssize((*next)->operands); ++level) {
        std::ranges::for_each(subscript_at(draft_.plan, **next, level)->free.items(), append);
      }
      accesses.erase(next);
    }
    std::ranges::for_each(loops_, append);
    return order;
  }

  /// `order`, with each index that a condition makes a function of others right after those.
  [[nodiscard]] Order with_points_early(Order order) const {
    IndexSet moved;
    visit(goal_.expr, [&](const Expr& node) {
      const int index = draft_.sparsity.uses_tests() && is_call(node, Op::Equal)
                            ? lang::solvable_index({node.get()}, draft_.plan.extents)
                            : -1;
      if (index >= 0 && !moved.contains(index)) {
        moved.insert(index);
        std::erase(order, index);
        const auto last = std::find_if(order.rbegin(), order.rend(),
                                       [&](int other) { return node->free.contains(other); });
        order.insert(last.base(), index);
      }
    });
    return order;
  }

  /// Orders that follow the result, and each of the leading operands: sparse first, then large.
  [[nodiscard]] std::vector<Order> seeds() const {
    std::vector<const lang::Node*> accesses;
    visit(goal_.expr, [&](const Expr& node) {
      if (node->kind == lang::Kind::Access) {
        accesses.push_back(node.get());
      }
    });
    std::ranges::stable_sort(accesses, std::greater(), [&](const lang::Node* access) {
      return std::pair(draft_.plan.types[access->id].sparse,
                       draft_.plan.tensors[access->id].entries());
    });
    std::vector<Order> orders{extend(goal_.indices, accesses)};
    const std::size_t count =
        std::min(loops_.size() > kImprovedLoops ? 1 : kSeeds, accesses.size());
    for (std::size_t lead = 0; lead < count; ++lead) {
      std::swap(accesses[0], accesses[lead]);
      orders.push_back(extend({}, accesses));
    }
    return orders;
  }

  Draft& draft_;
  const Goal& goal_;
  Order loops_;
  std::set<Order> tried_;
  Candidate best_;
  Order best_order_;
  double least_cycles_ = 0;
};

}  // namespace

std::vector<int> loops_of(const Goal& goal) {
  std::vector<int> loops = goal.indices;
  visit(goal.expr, [&](const Expr& node) {
    loops.insert(loops.end(), node->indices.begin(), node->indices.end());
  });
  return loops;
}

Candidate best_nest(Draft& draft, const Goal& goal) {
  return OrderSearch(draft, goal).run();
}

}  // namespace fibril::plan
