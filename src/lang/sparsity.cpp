#include "lang/sparsity.hpp"

#include <algorithm>
#include <cmath>

#include "lang/specials.hpp"

namespace fibril::lang {
namespace {

/// A vector up to this long is cheaper to treat as dense than to plan anew for each value of a
/// scalar.
constexpr std::int64_t kCheapVector = 1 << 20;

/// `parts` joined by `All` or `Any`, without constants or nesting.
Support join_supports(Support::Form form, const std::vector<const Support*>& parts) {
  const Support::Form neutral =
      form == Support::Form::All ? Support::Form::Everywhere : Support::Form::Nowhere;
  Support joined{form};
  for (const Support* part : parts) {
    if (part->form == form) {
      joined.parts.insert(joined.parts.end(), part->parts.begin(), part->parts.end());
    } else if (part->is_sparse()) {
      joined.parts.push_back(*part);
    } else if (part->form != neutral) {
      return *part;
    }
  }
  if (joined.parts.size() > 1) {
    return joined;
  }
  return joined.parts.empty() ? Support{neutral} : joined.parts[0];
}

Sparsity constant(const Scalar& value) {
  return {{Support::Form::Nowhere}, value};
}

}  // namespace

const Sparsity& SparsityAnalysis::of(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) {
    return found->second;
  }
  Sparsity sparsity = derive(expr);
  if (sparsity.support.is_dense()) {
    sparsity.fill = Scalar(0).cast(expr->dtype);
  }
  return known_.emplace(expr, std::move(sparsity)).first->second;
}

bool SparsityAnalysis::skips_fill(const Node& reduce) {
  const Sparsity& body = of(reduce.operands[0]);
  return body.support.is_dense() || body.fill.same_value(identity_of(reduce.op, reduce.dtype));
}

Sparsity SparsityAnalysis::derive(const Expr& expr) {
  switch (expr->kind) {
    case Kind::Literal: return constant(expr->value);
    case Kind::Call: return derive_call(expr);
    case Kind::Reduce: return derive_reduce(*expr);
    case Kind::Access: {
      const TensorType& tensor = tensors_[expr->id];
      if (tensor.value) {
        return constant(*tensor.value);
      }
      return tensor.sparse ? Sparsity{{Support::Form::Stored, expr.get()}, tensor.fill}
                           : Sparsity{};
    }
    default: return {};
  }
}

bool SparsityAnalysis::is_free_of(const Expr& expr, Specials specials) {
  const Specials held = specials_of(expr, tensors_);
  const bool holds = (specials.nan && held.nan) || (specials.plus_infinity && held.plus_infinity) ||
                     (specials.minus_infinity && held.minus_infinity);
  if (holds) {
    visit(expr, [&](const Expr& node) {
      if (node->kind == Kind::Access) {
        wanted_specials_.insert(node->id);
      }
    });
  }
  return !holds;
}

/// The value of a binary call wherever `operand` is at its fill, if that alone decides it.
std::optional<Scalar> SparsityAnalysis::decided_value(const Node& call, int operand) {
  const Sparsity& own = of(call.operands[operand]);
  if (!own.support.is_sparse() || call.operands.size() != 2) {
    return std::nullopt;
  }
  const Scalar& fill = own.fill;
  const Expr& other = call.operands[1 - operand];
  const auto decides = [&](bool condition) {
    return condition ? std::optional(fill) : std::nullopt;
  };
  switch (call.op) {
    case Op::Multiply:
    case Op::And: return decides(fill.is_zero());
    case Op::Divide:
    case Op::FloorDivide:
    case Op::Modulo:
    case Op::ShiftLeft:
    case Op::ShiftRight: return decides(operand == 0 && fill.is_zero());
    case Op::Or: return decides(fill.same_value(identity_of(Op::And, call.dtype)));
    case Op::Min:
    case Op::Max: {
      const Op opposite = call.op == Op::Min ? Op::Max : Op::Min;
      return decides(fill.same_value(identity_of(opposite, call.dtype)) &&
                     is_free_of(other, {true, false, false}));
    }
    case Op::Add:
    case Op::Subtract: {
      // An infinity absorbs all but NaN and the infinity that would cancel it.
      const bool plus_cancels = (fill.as_real() < 0) == (call.op == Op::Add);
      if (!is_float(call.dtype) || !std::isinf(fill.as_real()) ||
          !is_free_of(other, {true, plus_cancels, !plus_cancels})) {
        return std::nullopt;
      }
      const bool negated = call.op == Op::Subtract && operand == 1;
      return negated ? Scalar(-fill.as_real()).cast(call.dtype) : fill;
    }
    default: return std::nullopt;
  }
}

/// Notes the scalars that alone keep a call with a sparse operand from being sparse.
void SparsityAnalysis::want_scalars(const Node& call) {
  const std::vector<int> indices = call.free.items();
  const bool is_large =
      indices.size() > 1 || (!indices.empty() && extents_[indices[0]] > kCheapVector);
  if (!is_large || std::ranges::none_of(call.operands, [&](const Expr& operand) {
        return of(operand).support.is_sparse();
      })) {
    return;
  }
  for (const Expr& operand : call.operands) {
    if (operand->free.empty() && !operand->reduces) {
      visit(operand, [&](const Expr& node) {
        if (node->kind == Kind::Access && node->operands.empty()) {
          wanted_values_.insert(node->id);
        }
      });
    }
  }
}

/// A support outside which `condition` does not have `value`.
Support SparsityAnalysis::where_it_is(const Expr& condition, bool value) {
  if (condition->kind == Kind::Call && condition->dtype == DType::Bool) {
    const Op op = condition->op;
    if (const Test test{condition.get(), value};
        is_comparison(op) && solvable_index(test, extents_) >= 0) {
      return {.form = Support::Form::Passes, .test = test};
    }
    if (op == Op::Invert) {
      return where_it_is(condition->operands[0], !value);
    }
    if (op == Op::And || op == Op::Or) {
      const Support a = where_it_is(condition->operands[0], value);
      const Support b = where_it_is(condition->operands[1], value);
      return join_supports((op == Op::And) == value ? Support::Form::All : Support::Form::Any,
                           {&a, &b});
    }
  }
  return {};
}

Sparsity SparsityAnalysis::derive_call(const Expr& call) {
  if (call->op == Op::Stored) {
    return {of(call->operands[0]).support, false};
  }
  if (uses_tests_ && is_comparison(call->op)) {
    const bool fill = call->op == Op::NotEqual;
    if (Support support = where_it_is(call, !fill); support.is_sparse()) {
      return {std::move(support), fill};
    }
  }
  Sparsity result;
  std::vector<const Support*> supports;
  for (int operand = 0; operand < std::ssize(call->operands); ++operand) {
    if (const std::optional<Scalar> value = decided_value(*call, operand)) {
      result.fill = *value;
      result.deciding.push_back(operand);
      supports.push_back(&of(call->operands[operand]).support);
    }
  }
  if (call->op == Op::Where) {
    result = derive_where(*call);
  } else if (!supports.empty()) {
    result.support = join_supports(Support::Form::All, supports);
  } else {
    std::vector<Scalar> fills;
    for (const Expr& operand : call->operands) {
      supports.push_back(&of(operand).support);
      fills.push_back(of(operand).fill);
    }
    // A fill that has no value must be met, so that it is reported.
    if (const std::optional<Scalar> fill = apply(call->op, call->dtype, fills)) {
      result = {join_supports(Support::Form::Any, supports), *fill};
    }
  }
  if (result.support.is_dense()) {
    want_scalars(*call);
  }
  return result;
}

Sparsity SparsityAnalysis::derive_where(const Node& node) {
  // A branch that may fail counts as dense: its failure must wait until it is chosen. That of a
  // `where` in it waits already.
  const Sparsity dense;
  const auto branch = [&](int operand) -> const Sparsity& {
    const Expr& own = node.operands[operand];
    const bool waits = is_call(own, Op::Where) && !own->operands[0]->can_fail;
    return own->can_fail && !waits ? dense : of(own);
  };
  Sparsity condition = of(node.operands[0]);
  if (uses_tests_ && branch(1).support.is_dense() != branch(2).support.is_dense()) {
    // A condition on indices may be read either way round.
    const bool opens = branch(1).support.is_dense();
    if (condition.support.is_dense() || condition.fill.is_zero() != opens) {
      condition = {where_it_is(node.operands[0], opens), !opens};
    }
  }
  const Sparsity& usual = branch(condition.fill.is_zero() ? 2 : 1);
  const Sparsity& other = branch(condition.fill.is_zero() ? 1 : 2);
  const bool same_fill = !other.support.is_dense() && other.fill.same_value(usual.fill);
  const Support switched = join_supports(
      Support::Form::All, {&condition.support, same_fill ? &other.support : &dense.support});
  return {join_supports(Support::Form::Any, {&usual.support, &switched}), usual.fill};
}

Sparsity SparsityAnalysis::derive_reduce(const Node& node) {
  const Sparsity& body = of(node.operands[0]);
  if (body.support.is_dense()) {
    return {};
  }
  Scalar fill = body.fill;
  if (!skips_fill(node)) {
    const bool counts = !combine(node.op, fill, fill).same_value(fill);
    if (counts && !exact_) {
      return {};
    }
    used_exact_extents_ |= counts;
    for (const int index : node.indices) {
      fill = repeat(node.op, fill, extents_[index]);
    }
  }
  if (body.support.is_constant()) {
    return constant(fill);
  }
  return {{Support::Form::Reduced, &node, {body.support}}, fill};
}

}  // namespace fibril::lang
