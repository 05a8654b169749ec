// Reductions whose terms are not the identity where a sparse operand stores nothing, in time that
// follows the stored entries.

#include <algorithm>

#include "plan/algebra.hpp"
#include "plan/rewrites.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;
using lang::make_call;
using lang::make_literal;

/// The least share of its parts' magnitudes that a closed form in float64 must keep. Its error then
/// stays within 1e-6 of a float32's terms, and within about 1e-11 of a float64's.
constexpr double kLeastSingleShare = 1e-7;
constexpr double kLeastDoubleShare = 1e-4;

Expr typed(Op op, const Expr& a, const Expr& b) {
  return make_call(op, is_comparison(op) ? DType::Bool : a->dtype, {a, b});
}

Expr choose(const Expr& condition, const Expr& chosen, const Expr& otherwise) {
  return make_call(Op::Where, chosen->dtype, {condition, chosen, otherwise});
}

/// `closed` where `is_right`, and else `written`.
Expr unless_rarely(const Expr& is_right, const Expr& closed, const Expr& written) {
  lang::Node node = *choose(is_right, closed, written);
  node.id = lang::kNearlyAlways;
  return make(std::move(node));
}

/// A reduction's body, apart by whether its sparse operands store an entry.
class Cases {
 public:
  Cases(Draft& draft, const Expr& reduce) : draft_(draft), reduced_(reduce->indices) {
    const lang::Support& support = draft.sparsity.of(reduce->operands[0]).support;
    if ((support.is_dense() || !draft.sparsity.skips_fill(*reduce)) &&
        draft.volume(reduce->indices) > 0) {
      const Default whole = without_entries(reduce->operands[0]);
      unstored = whole.value;
      is_stored = whole.differs;
    }
  }

  Expr is_stored;  ///< null if there is nothing to gain
  Expr unstored;

 private:
  struct Default {
    Expr value;
    Expr differs;          ///< where the expression may have another value; null for nowhere
    bool cancels = false;  ///< whether it is an unstored zero
  };

  Default without_entries(const Expr& expr) {
    if (expr->kind == Kind::Access && draft_.plan.types[expr->id].sparse &&
        !(expr->free & reduced_).empty() && !expr->reduces) {
      const Scalar& fill = draft_.plan.types[expr->id].fill;
      return {make_literal(fill), make_call(Op::Stored, DType::Bool, {expr}), fill.is_zero()};
    }
    if (expr->kind != Kind::Call || is_call(expr, Op::Pin)) {
      return {expr};
    }
    lang::Node node = *expr;
    std::vector<Scalar> values;
    std::vector<Expr> all;
    std::vector<Expr> zeros;  // of the operands that cancel the others
    for (Expr& operand : node.operands) {
      const Default own = without_entries(operand);
      const bool is_first = &operand == node.operands.data();
      const bool cancels = own.cancels && (node.op == Op::Multiply || node.op == Op::Cast ||
                                           (is_division(node.op) && is_first));
      if (own.differs) {
        (cancels ? zeros : all).push_back(own.differs);
      }
      operand = own.value;
      if (operand->kind == Kind::Literal) {
        values.push_back(operand->value);
      }
    }
    if (!zeros.empty()) {
      return {make_literal(Scalar(0).cast(node.dtype)), make_product(Op::And, zeros), true};
    }
    const Expr differs = all.empty() ? nullptr : make_product(Op::Or, all);
    if (node.op == Op::Where && node.operands[0]->kind == Kind::Literal) {
      return {node.operands[node.operands[0]->value.is_zero() ? 2 : 1], differs};
    }
    const std::optional<Scalar> folded =
        values.size() == node.operands.size() ? apply(node.op, node.dtype, values) : std::nullopt;
    return {folded ? make_literal(*folded) : make(std::move(node)), differs};
  }

  Draft& draft_;
  IndexSet reduced_;
};

Expr count_apart(Draft& draft, const Expr& reduce, StorePiece store) {
  const Cases cases(draft, reduce);
  const Op op = reduce->op;
  if (!cases.is_stored || op == Op::Multiply) {
    return reduce;
  }
  const std::vector<int> counted = (IndexSet(reduce->indices) - cases.unstored->free).items();
  if (counted.empty()) {
    return reduce;
  }
  const Expr identity = make_literal(identity_of(op, reduce->dtype));
  const Expr stored =
      make_reduce(op, reduce->indices, choose(cases.is_stored, reduce->operands[0], identity));
  const DType wide = is_integer(reduce->dtype) && op == Op::Add ? DType::Int64 : DType::Float64;
  const Expr ones = make_reduce(Op::Add, counted, make_cast(cases.is_stored, DType::Int64));
  const Expr count = make_cast(store(with_new_indices(draft, ones)), wide);
  Expr all = make_literal(Scalar(1).cast(wide));
  for (const int index : counted) {
    all = typed(Op::Multiply, all, make_cast(lang::make_extent(index), wide));
  }
  Expr others;
  if (op == Op::Add) {
    // An infinite default must not meet a count of 0.
    const Expr missing = typed(Op::Subtract, all, count);
    const Expr is_missing = typed(Op::NotEqual, missing, make_literal(Scalar(0).cast(wide)));
    others = typed(Op::Multiply, cases.unstored, make_cast(missing, reduce->dtype));
    others = is_inexact(reduce->dtype) ? choose(is_missing, others, identity) : others;
  } else {
    // As a quotient, the test is seen to be as sparse as the count.
    others = choose(typed(Op::Equal, typed(Op::Divide, count, all), make_literal(1.0)), identity,
                    cases.unstored);
  }
  const std::vector<int> rest = (IndexSet(reduce->indices) - IndexSet(counted)).items();
  return typed(op, with_new_indices(draft, stored),
               with_new_indices(draft, make_reduce(op, rest, others)));
}

class Corrector {
 public:
  Corrector(Draft& draft, const Expr& reduce, StorePiece store)
      : draft_(draft),
        reduce_(reduce),
        body_(reduce->operands[0]),
        store_(store),
        wide_(is_float(reduce->dtype) ? DType::Float64 : reduce->dtype) {}

  Expr run() {
    if (reduce_->op != Op::Add || is_complex(reduce_->dtype)) {
      return reduce_;
    }
    if (const Expr base = squared()) {
      return expand_square(base);
    }
    const Cases cases(draft_, reduce_);
    const bool suits = cases.is_stored && !body_->reduces && cases.unstored->free != body_->free &&
                       IndexSet(reduce_->indices).is_subset_of(cases.unstored->free);
    return suits ? correct(cases) : reduce_;
  }

 private:
  /// `sparse + other` or their difference, if the body is its square and they differ in pattern.
  Expr squared() {
    const std::vector<Expr>& sides = body_->operands;
    const bool is_square = (is_call(body_, Op::Power) && sides[1]->kind == Kind::Literal &&
                            sides[1]->value.same_value(2)) ||
                           (is_call(body_, Op::Multiply) && same_expr(sides[0], sides[1]));
    if (!is_square || !(is_call(sides[0], Op::Add) || is_call(sides[0], Op::Subtract))) {
      return nullptr;
    }
    const std::vector<Expr>& terms = sides[0]->operands;
    const auto count = std::ranges::count_if(terms, [&](const Expr& term) {
      const lang::Sparsity& own = draft_.sparsity.of(term);
      return own.support.is_sparse() && own.fill.is_zero();
    });
    return count == 1 || (count == 2 && terms[0]->free != terms[1]->free) ? sides[0] : nullptr;
  }

  /// `expr` in the wide type, from its factors and terms on.
  [[nodiscard]] Expr widened(const Expr& expr) const {
    if (expr->dtype != reduce_->dtype ||
        !(is_call(expr, Op::Multiply) || is_reduce(expr, Op::Add))) {
      return make_cast(expr, wide_);
    }
    lang::Node node = *map_operands(expr, [&](const Expr& operand) { return widened(operand); });
    node.dtype = wide_;
    return make(std::move(node));
  }

  /// The stored sum of `term`. An index that it lacks only multiplies it.
  Expr total(const Expr& term) {
    const IndexSet reduced(reduce_->indices);
    Expr sum = store_(
        with_new_indices(draft_, make_reduce(Op::Add, (reduced & term->free).items(), term)));
    for (const int index : (reduced - term->free).items()) {
      sum = typed(Op::Multiply, sum, make_cast(lang::make_extent(index), wide_));
    }
    return sum;
  }

  Expr expand_square(const Expr& base) {
    const Expr a = widened(base->operands[0]);
    const Expr b = widened(base->operands[1]);
    const auto product = [&](const Expr& left, const Expr& right) {
      return total(typed(Op::Multiply, left, with_new_indices(draft_, right)));
    };
    const Expr squares = typed(Op::Add, product(a, a), product(b, b));
    const Expr twice = typed(Op::Multiply, product(a, b), make_literal(Scalar(2).cast(wide_)));
    const Expr closed = typed(base->op, squares, twice);
    return checked(closed, closed, squares);
  }

  Expr correct(const Cases& cases) {
    const Expr term = make_cast(body_, wide_);
    const Expr otherwise = make_cast(cases.unstored, wide_);
    const auto closed_form = [&](const Expr& stored, const Expr& unstored, const Expr& all) {
      const Expr change = typed(Op::Subtract, stored, unstored);
      return typed(Op::Add, all,
                   total(choose(cases.is_stored, change, make_literal(Scalar(0).cast(wide_)))));
    };
    const Expr all = total(otherwise);
    const Expr closed = closed_form(term, otherwise, all);
    if (!is_float(wide_) || is_call(body_, Op::Abs) || is_call(body_, Op::Exp)) {
      return checked(closed, closed, all);
    }
    const auto size = [&](const Expr& value) { return make_call(Op::Abs, wide_, {value}); };
    const Expr sizes = total(size(otherwise));
    return checked(closed, closed_form(size(term), size(otherwise), sizes), sizes);
  }

  /// `closed`, unless the `magnitude` of the true terms is lost in that of its `parts`. NaN and the
  /// infinities fail the test too.
  [[nodiscard]] Expr checked(const Expr& closed, const Expr& magnitude, const Expr& parts) const {
    if (!is_float(wide_)) {
      return closed;
    }
    const double share = reduce_->dtype == wide_ ? kLeastDoubleShare : kLeastSingleShare;
    const Expr margin =
        typed(Op::Subtract, magnitude, typed(Op::Multiply, parts, make_literal(share)));
    return unless_rarely(typed(Op::GreaterEqual, margin, make_literal(0.0)),
                         make_cast(closed, reduce_->dtype), reduce_);
  }

  Draft& draft_;
  const Expr& reduce_;
  const Expr& body_;
  StorePiece store_;
  DType wide_;
};

Expr with_dense_weight(Draft& draft, const Expr& reduce, StorePiece store) {
  const std::vector<Expr> factors = flatten(reduce->operands[0], Op::Multiply);
  const auto read_in = [](const Expr& factor) {
    return is_call(factor, Op::Cast) ? factor->operands[0] : factor;
  };
  Expr weight;
  for (const Expr& factor : factors) {
    const Expr read = read_in(factor);
    if (read->kind != Kind::Access || read->can_fail || is_padded(read)) {
      return reduce;
    }
    if (draft.plan.types[read->id].sparse && std::exchange(weight, read)) {
      return reduce;
    }
  }
  if (!is_reduce(reduce, Op::Add) || factors.size() != 2 || !weight || is_complex(reduce->dtype) ||
      !draft.plan.tensors[weight->id].is_pruned || !draft.plan.types[weight->id].fill.is_zero() ||
      weight->fits != std::vector(2, lang::Fit::Exact) || weight->free.items().size() != 2) {
    return reduce;
  }
  lang::Node dense = *weight;
  dense.id = store.copy(weight->id, Format::row_major(2));
  const Expr sum = store(with_new_indices(draft, replace(reduce, weight, make(std::move(dense)))));
  return is_float(sum->dtype) ? unless_rarely(typed(Op::Equal, sum, sum), sum, reduce) : sum;
}

}  // namespace

Expr multiply_unstored(Draft& draft, const Expr& expr, StorePiece store) {
  return rewrite_reductions(
      expr, [&](const Expr& reduce) { return with_dense_weight(draft, reduce, store); });
}

Expr count_unstored(Draft& draft, const Expr& expr, StorePiece store) {
  return rewrite_reductions(expr,
                            [&](const Expr& reduce) { return count_apart(draft, reduce, store); });
}

Expr correct_at_stored(Draft& draft, const Expr& expr, StorePiece store) {
  return rewrite_reductions(
      expr, [&](const Expr& reduce) { return Corrector(draft, reduce, store).run(); });
}

}  // namespace fibril::plan
