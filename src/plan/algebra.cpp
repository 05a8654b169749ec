#include "plan/algebra.hpp"

#include <algorithm>
#include <ranges>

#include "base/half.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;

/// Moves a cast to a wider float down to the factors, so that it does not hide a product.
Expr widen(const Expr& expr, DType dtype) {
  if (!is_call(expr, Op::Multiply) && !is_reduce(expr, Op::Add)) {
    return make_cast(expr, dtype);
  }
  lang::Node node = *map_operands(expr, [&](const Expr& operand) { return widen(operand, dtype); });
  node.dtype = dtype;
  return make(std::move(node));
}

bool is_widening_cast(const Expr& expr) {
  if (!is_call(expr, Op::Cast) || !expr->reduces) {
    return false;
  }
  const DType from = expr->operands[0]->dtype;
  return is_inexact(from) && !is_half(from) && promote(from, expr->dtype) == expr->dtype;
}

/// `op` over `indices` of `product`, with the same reductions among its factors merged in.
Expr merge_factors(Op op, std::vector<int> indices, const Expr& product) {
  const std::optional<Op> times = product_for(op, product->dtype);
  std::vector<Expr> factors;
  bool merged = false;
  for (const Expr& factor : times ? flatten(product, *times) : std::vector{product}) {
    const bool merges = is_reduce(factor, op) && !factor->can_fail;
    merged = merged || merges;
    factors.push_back(merges ? factor->operands[0] : factor);
    if (merges) {
      indices.insert(indices.end(), factor->indices.begin(), factor->indices.end());
    }
  }
  return make_reduce(op, std::move(indices),
                     merged ? make_product(times.value_or(op), factors) : product);
}

class Arranger {
 public:
  Arranger(Draft& draft, const std::map<int, int>& rank)
      : draft_(draft), rank_(rank), factoring_(draft.request.fuse != true) {}

  Expr arrange(const Expr& expr, bool is_top = false, bool is_reduced = false) {
    if (expr->kind == Kind::Reduce) {
      return arrange_reduce(*expr, is_top && expr->free.empty());
    }
    if (is_call(expr, Op::Pin)) {
      return as_written(expr);
    }
    if (factoring_ && is_reduced && is_call(expr, Op::Multiply) && !is_half(expr->dtype)) {
      std::vector<Expr> factors = flatten(expr, Op::Multiply);
      for (Expr& factor : factors) {
        factor = arrange(factor);
      }
      return sorted_product(Op::Multiply, std::move(factors));
    }
    return expr->reduces ? map_operands(expr, [&](const Expr& operand) { return arrange(operand); })
                         : expr;
  }

 private:
  [[nodiscard]] int depth_of(const Expr& expr) const {
    int depth = -1;
    for (const int index : expr->free.items()) {
      depth = std::max(depth, depth_.contains(index) ? depth_.at(index) : rank_.at(index));
    }
    return depth;
  }

  [[nodiscard]] Expr sorted_product(Op times, std::vector<Expr> factors) const {
    std::vector<std::pair<int, int>> keys;
    keys.reserve(factors.size());
    for (int at = 0; at < std::ssize(factors); ++at) {
      keys.emplace_back(depth_of(factors[at]), at);
    }
    std::ranges::sort(keys);
    std::vector<Expr> sorted;
    sorted.reserve(keys.size());
    for (const auto& [depth, at] : keys) {
      sorted.push_back(std::move(factors[at]));
    }
    return make_product(times, sorted);
  }

  /// One more loop around `body`. Loops share an accumulator where no fill has to be counted in.
  Expr wrap(Op op, int index, const Expr& body) {
    if (!is_reduce(body, op) || !draft_.sparsity.skips_fill(*body)) {
      return make_reduce(op, {index}, body);
    }
    std::vector<int> indices{index};
    indices.insert(indices.end(), body->indices.begin(), body->indices.end());
    return make_reduce(op, std::move(indices), body->operands[0]);
  }

  Expr as_written(const Expr& expr) {
    if (!expr->reduces) {
      return expr;
    }
    if (expr->kind != Kind::Reduce) {
      return map_operands(expr, [&](const Expr& operand) { return as_written(operand); });
    }
    Expr loops = as_written(expr->operands[0]);
    for (const int index : std::views::reverse(expr->indices)) {
      loops = wrap(expr->op, index, loops);
    }
    return loops;
  }

  /// With `keeps_top`, the outermost loop holds every factor, so that threads can share it.
  Expr arrange_reduce(const lang::Node& node, bool keeps_top) {
    std::vector<int> indices = node.indices;
    std::ranges::sort(indices, {}, [&](int index) { return rank_.at(index); });
    for (const int index : indices) {
      depth_.emplace(index, static_cast<int>(rank_.size() + depth_.size()));
    }
    const std::optional<Op> times = product_for(node.op, node.dtype);
    const bool factors_out = factoring_ && times && !node.can_fail;
    const Op product = times.value_or(node.op);
    std::vector<Expr> factors = factors_out ? flatten(node.operands[0], product) : node.operands;
    for (Expr& factor : factors) {
      factor = arrange(factor);
    }
    for (std::size_t loop = indices.size(); loop-- > 0;) {
      const int index = indices[loop];
      auto inside = std::ranges::stable_partition(factors, [&](const Expr& factor) {
                      return !factor->free.contains(index);
                    }).begin();
      if (inside == factors.end() || (keeps_top && loop == 0) || draft_.extent(index) == 0) {
        inside = factors.begin();
      }
      const Expr reduced = wrap(node.op, index, sorted_product(product, {inside, factors.end()}));
      factors.erase(inside, factors.end());
      factors.push_back(reduced);
    }
    return sorted_product(product, std::move(factors));
  }

  Draft& draft_;
  const std::map<int, int>& rank_;
  bool factoring_;
  std::map<int, int> depth_;  // of reduced indices, which lie inside all outer loops
};

/// Whether `expr` chooses by a condition with no arithmetic on floats, as a causal mask does.
/// Stored, such a condition would be as large as what it masks, and no tile could be skipped by it.
bool is_masked(const Expr& expr) {
  if (!is_call(expr, Op::Where) || expr->operands[0]->reduces) {
    return false;
  }
  bool is_cheap = expr->operands[0]->free.items().size() > 1;
  visit(expr->operands[0], [&](const Expr& node) {
    is_cheap = is_cheap && (!is_inexact(node->dtype) || node->kind != Kind::Call);
  });
  return is_cheap;
}

class SplitFinder {
 public:
  SplitFinder(Draft& draft, Expr top) : draft_(draft), top_(std::move(top)) {
    search(top_, top_->free, true);
  }

  std::vector<Split> take() { return std::move(splits_); }

 private:
  void search(const Expr& expr, const IndexSet& around, bool is_needed) {
    const bool is_repeated = expr->kind == Kind::Call && expr->op != Op::Cast &&
                             !expr->free.empty() && expr->free != around;
    if (expr != top_ && (is_needed || !expr->can_fail) &&
        (expr->kind == Kind::Reduce || is_repeated)) {
      splits_.push_back(
          {expr, [top = top_, expr](const Expr& stored) { return replace(top, expr, stored); }});
    }
    if (expr->kind == Kind::Access || is_call(expr, Op::Pin)) {
      return;
    }
    std::vector<Expr> below =
        is_call(expr, Op::Multiply) ? flatten(expr, Op::Multiply) : expr->operands;
    if (const std::optional<Op> times = product_for(expr->op, expr->dtype);
        times && expr->kind == Kind::Reduce) {
      below = flatten(expr->operands[0], *times);
      add_eliminations(expr, *times, below);
    }
    for (const Expr& operand : std::span(below).subspan(is_masked(expr) ? 1 : 0)) {
      search(operand, expr->free | IndexSet(expr->indices),
             is_needed && operand->can_fail && needs_all_of(draft_, expr, operand));
    }
  }

  /// For each reduced index, the factors that use it, reduced over all that only they use.
  void add_eliminations(const Expr& reduce, Op times, const std::vector<Expr>& factors) {
    const auto all = std::make_shared<const std::vector<Expr>>(factors);
    const IndexSet reduced(reduce->indices);
    IndexSet covered;
    for (const int index : reduce->indices) {
      const auto uses = [index](const Expr& factor) { return factor->free.contains(index); };
      std::vector<Expr> inside;
      std::ranges::copy_if(factors, std::back_inserter(inside), uses);
      if (inside.empty() || inside.size() == factors.size() || covered.contains(index)) {
        continue;
      }
      const Expr product = make_product(times, inside);
      IndexSet own;
      for (const int other : (reduced & product->free).items()) {
        const auto keeps_open = [&](const Expr& factor) {
          return factor->free.contains(other) && !uses(factor);
        };
        if (std::ranges::none_of(factors, keeps_open)) {
          own.insert(other);
        }
      }
      if (std::ranges::all_of(inside,
                              [&](const Expr& factor) { return own.is_subset_of(factor->free); })) {
        covered |= own;  // the others would give the same piece
      }
      const auto rest = [=, top = top_](const Expr& stored) {
        std::vector<Expr> left = *all;
        const std::ptrdiff_t place = std::ranges::find_if(left, uses) - left.begin();
        std::erase_if(left, uses);
        left.insert(left.begin() + place, stored);
        const std::vector<int> indices = (reduced - own).items();
        return replace(top, reduce, make_reduce(reduce->op, indices, make_product(times, left)));
      };
      if (!product->can_fail) {
        splits_.push_back({make_reduce(reduce->op, own.items(), product), rest});
      }
    }
  }

  Draft& draft_;
  Expr top_;
  std::vector<Split> splits_;
};

}  // namespace

std::optional<Op> product_for(Op op, DType dtype) {
  if (op == Op::Add) {
    return Op::Multiply;
  }
  if (op == Op::Or) {
    return Op::And;
  }
  // Integers wrap, and halves round too coarsely to be regrouped.
  const bool is_extreme = (op == Op::Min || op == Op::Max) && is_float(dtype) && !is_half(dtype);
  return is_extreme ? std::optional(Op::Add) : std::nullopt;
}

Expr make_product(Op op, const std::vector<Expr>& factors) {
  Expr product = factors.front();
  for (const Expr& factor : std::span(factors).subspan(1)) {
    product = lang::make_call(op, product->dtype, {product, factor}, factor->place);
  }
  return product;
}

Expr merge_reductions(const Expr& expr) {
  if (!expr->reduces) {
    return expr;
  }
  const Expr widened = is_widening_cast(expr) ? widen(expr->operands[0], expr->dtype) : expr;
  Expr merged =
      map_operands(widened, [](const Expr& operand) { return merge_reductions(operand); });
  if (merged->can_fail) {
    return merged;
  }
  if (merged->kind == Kind::Reduce) {
    return merge_factors(merged->op, merged->indices, merged->operands[0]);
  }
  if (is_call(merged, Op::Multiply) || is_call(merged, Op::And)) {
    const bool is_logic = merged->op == Op::And;
    return is_logic && merged->dtype != DType::Bool
               ? merged
               : merge_factors(is_logic ? Op::Or : Op::Add, {}, merged);
  }
  return merged;
}

Expr arrange(Draft& draft, const Expr& expr, const std::map<int, int>& rank, bool is_reduced) {
  return Arranger(draft, rank).arrange(expr, true, is_reduced);
}

std::vector<Split> find_splits(Draft& draft, const Expr& expr) {
  return SplitFinder(draft, expr).take();
}

bool needs_all_of(Draft& draft, const Expr& parent, const Expr& operand) {
  if (draft.volume((parent->free | IndexSet(parent->indices)).items()) == 0) {
    return false;
  }
  if (is_call(parent, Op::Where)) {  // every term of a scatter lands somewhere
    const auto lands = [](const Expr& test) {
      return is_call(test, Op::Equal) && is_call(test->operands[0], Op::Inside);
    };
    return operand == parent->operands[0] ||
           std::ranges::all_of(flatten(parent->operands[0], Op::And), lands);
  }
  const Expr& product = parent->kind == Kind::Reduce ? parent->operands[0] : parent;
  const bool cancels =
      is_call(product, Op::Multiply) || (product->kind == Kind::Call && is_division(product->op));
  return !cancels ||
         std::ranges::none_of(
             is_division(product->op) ? product->operands : flatten(product, Op::Multiply),
             [&](const Expr& factor) {
               return factor != operand && draft.sparsity.of(factor).support.is_sparse();
             });
}

}  // namespace fibril::plan
