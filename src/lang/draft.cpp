#include "lang/draft.hpp"

#include <algorithm>
#include <ranges>

#include "base/fail.hpp"
#include "lang/extents.hpp"
#include "lang/formula.hpp"

namespace fibril::lang {
namespace {

using namespace formula;

/// `target` less the terms of `subscript` without `index`, in which it is linear.
Expr less_other_terms(const Expr& target, const Expr& subscript, int index) {
  Expr rest = target;
  for (const Expr& term : flatten(subscript, Op::Add)) {
    if (is_call(term, Op::Subtract) && !term->operands[1]->free.contains(index)) {
      rest = less_other_terms(rest + term->operands[1], term->operands[0], index);
    } else if (const Expr offset = substitute(term, index, whole(0));
               !offset->free.empty() || constant_term(offset) != 0) {
      rest = rest - offset;
    }
  }
  return rest;
}

/// Whether a factor of `product` reads `tensor` at `index`, and no other uses that index.
bool is_cancelled_by(const Expr& product, int tensor, int index) {
  std::vector<Expr> users = flatten(product, Op::Multiply);
  std::erase_if(users, [&](const Expr& factor) { return !factor->free.contains(index); });
  return users.size() == 1 && users[0]->kind == Kind::Access && users[0]->id == tensor &&
         std::ranges::any_of(users[0]->operands,
                             [&](const Expr& own) { return same_expr(own, make_index(index)); });
}

/// `value`, which `guarded` made with `guards`, with `condition` as one more inside them.
Expr under_guards(const Expr& value, std::span<const Guard> guards, const Expr& condition) {
  if (guards.empty()) {
    return where(condition, value, whole(0));
  }
  Node node = *value;
  Expr& branch = node.operands[guards[0].holds ? 1 : 2];
  branch = under_guards(branch, guards.subspan(1), condition);
  return make(std::move(node));
}

}  // namespace

Expr guarded(Expr value, std::span<const Guard> guards) {
  for (const Guard& guard : std::views::reverse(guards)) {
    value = guard.holds ? where(guard.condition, value, whole(0))
                        : where(guard.condition, whole(0), value);
  }
  return value;
}

int Draft::add_index(const std::string& wish, std::int64_t extent) {
  if (own_.wishes.size() == kMaxStatementIndices) {
    fail(ErrorKind::Value, "the derived statement {} needs over {} indices; split the program",
         glossary_->names[own_.tensor], kMaxStatementIndices);
  }
  own_.wishes.push_back(wish);
  own_.extents.push_back(extent);
  return static_cast<int>(own_.wishes.size()) - 1;
}

int Draft::copy_index(int source) {
  return add_index(glossary_->program.indices[source].name, glossary_->extents[source]);
}

Expr Draft::rename(const Expr& expr, const Renaming& renaming) {
  if (expr->kind == Kind::Index) {
    return renaming.at(expr->id);
  }
  if (expr->kind == Kind::Extent) {
    // The size of an intermediate would keep its statement in the program.
    const int sized = glossary_->program.indices[expr->id].sized_tensor;
    if (sized < 0) {
      return make({.kind = Kind::Extent, .value = glossary_->extents[expr->id]});
    }
    return glossary_->program.tensors[sized].statement < 0 ? expr
                                                           : whole(glossary_->extents[expr->id]);
  }
  Node node = *expr;
  Renaming inner = renaming;
  for (int& index : node.indices) {
    const int source = std::exchange(index, copy_index(index));
    inner[source] = make_index(index);
  }
  for (Expr& operand : node.operands) {
    operand = rename(operand, inner);
  }
  node.id = is_scan(node) || node.kind == Kind::Previous ? renaming.at(node.id)->id : node.id;
  return make(std::move(node));
}

void Draft::define(std::span<const int> indices, const Expr& body) {
  Renaming renaming;
  for (const int index : indices) {
    renaming[index] = make_index(own_.left.emplace_back(copy_index(index)));
  }
  own_.body = rename(body, renaming);
}

/// The result's indices take their names from the first read, where its subscripts are plain.
void Draft::open_left(const Node* access) {
  const Shape& shape = glossary_->shapes[own_.tensor];
  for (std::size_t axis = own_.left.size(); axis < shape.size(); ++axis) {
    const bool is_plain = access != nullptr && access->operands[axis]->kind == Kind::Index;
    const int source = is_plain ? access->operands[axis]->id : -1;
    own_.left.push_back(
        add_index(is_plain ? glossary_->program.indices[source].name : "at", shape[axis]));
  }
}

void Draft::Term::eliminate(int index, const Expr& replacement) {
  std::erase(summed, index);
  value = substitute(value, index, replacement);
  for (std::vector<Expr>* list : {&subscripts, &conditions, &lookups}) {
    for (Expr& expr : *list) {
      expr = substitute(expr, index, replacement);
    }
  }
}

/// Puts `value` for `index`, on the condition that it is one of that index's values.
void Draft::require_inside(Term& term, int index, const Expr& value, int padded) const {
  const Fit fit = fit_of(value, own_.extents[index], own_.extents);
  if (fit != Fit::Exact && fit != Fit::Inside && !is_cancelled_by(term.value, padded, index)) {
    term.conditions.push_back(call(Op::And, call(Op::GreaterEqual, value, whole(0)),
                                   call(Op::Less, value, whole(own_.extents[index]))));
  }
  term.eliminate(index, value);
}

/// Solves subscript = target for the longest summed index that it can, so that the
/// gradient costs what the read did. Otherwise that equation becomes a condition.
void Draft::solve(Term& term, const Expr& subscript, const Expr& target, int padded) {
  const bool is_affine = fit_of(subscript, 0, own_.extents) != Fit::Lookup;
  int chosen = -1;
  std::int64_t step = 0;
  for (const int index : term.summed) {
    const std::int64_t own = is_affine ? coefficient_of(subscript, index).value_or(0) : 0;
    if (own != 0 && (chosen < 0 || own_.extents[index] > own_.extents[chosen])) {
      chosen = index;
      step = own;
    }
  }
  if (chosen >= 0) {
    Expr value = less_other_terms(target, subscript, chosen);
    value = step < 0 ? -value : value;
    if (const Expr stride = whole(std::abs(step)); std::abs(step) > 1) {
      term.conditions.push_back(call(Op::Equal, call(Op::Modulo, value, stride), whole(0)));
      value = call(Op::FloorDivide, value, stride);
    }
    require_inside(term, chosen, value, padded);
  } else if (is_affine && is_call(subscript, Op::FloorDivide)) {
    const Expr& divisor = subscript->operands[1];
    const int remainder = add_index("phase", divisor->value.as_integer());
    solve(term, subscript->operands[0], divisor * target + make_index(remainder), padded);
    term.summed.push_back(remainder);
  } else if (is_affine) {
    term.conditions.push_back(call(Op::Equal, subscript, target));
  } else {
    term.lookups.push_back(call(Op::Equal, subscript, target));
  }
}

void Draft::scatter(const Node& access, const Adjoint& adjoint, int padded) {
  open_left(&access);
  Term term;
  Renaming renaming;
  for (const int index : adjoint.scope) {
    renaming[index] = make_index(term.summed.emplace_back(copy_index(index)));
  }
  term.value = rename(guarded(adjoint.value, adjoint.guards), renaming);
  for (const Expr& subscript : access.operands) {
    term.subscripts.push_back(rename(subscript, renaming));
  }
  // Plain subscripts go first, since only they can be solved without a condition.
  for (const bool plain : {true, false}) {
    for (int axis = 0; axis < std::ssize(own_.left); ++axis) {
      if ((access.operands[axis]->kind == Kind::Index) == plain) {
        const Expr subscript = term.subscripts[axis];  // a copy, since solving changes the term
        solve(term, subscript, make_index(own_.left[axis]), padded);
      }
    }
  }
  std::vector<Guard> inner;
  std::vector<Guard> outer;
  for (const Expr& condition : term.conditions) {
    if (!(condition->free & IndexSet(term.summed)).empty()) {
      inner.push_back({condition});
    } else {
      outer.push_back({condition});
    }
  }
  // A lookup comes after every guard, since it may fail where the program never makes it.
  for (const Expr& lookup : term.lookups) {
    term.value = under_guards(term.value, adjoint.guards, lookup);
  }
  const Expr sum = guarded(make_reduce(Op::Add, term.summed, guarded(term.value, inner)), outer);
  own_.body = own_.body ? own_.body + sum : sum;
}

void Draft::finish(int mask) {
  open_left(nullptr);
  own_.body = own_.body ? own_.body : number(0);
  if (mask >= 0) {
    own_.body = make_access(mask, DType::Bool, own_.left) * own_.body;
  }
}

std::set<int> Draft::reads() const {
  std::set<int> tensors;
  visit(own_.body, [&](const Expr& node) {
    if (node->kind == Kind::Access) {
      tensors.insert(node->id);
    } else if (node->kind == Kind::Extent && node->id >= 0) {
      tensors.insert(glossary_->program.indices[node->id].sized_tensor);
    }
  });
  return tensors;
}

}  // namespace fibril::lang
