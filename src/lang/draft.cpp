#include "lang/draft.hpp"

#include <algorithm>
#include <ranges>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "lang/extents.hpp"
#include "lang/formula.hpp"
#include "lang/print.hpp"

namespace fibril::lang {
namespace {

using namespace formula;

std::string free_name(const std::string& wish, std::span<const std::string> taken) {
  std::string name = wish;
  for (int number = 2; std::ranges::count(taken, name) > 0; ++number) {
    name = fmt::format("{}{}", wish, number);
  }
  return name;
}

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

Glossary::Glossary(const Program& source, const Checked& checked)
    : program(source), extents(checked.extents), shapes(checked.shapes) {
  for (const Symbol& symbol : source.tensors) {
    names.push_back(symbol.name);
  }
}

int Glossary::add(const std::string& wish, Shape shape) {
  names.push_back(free_name(wish, names));
  shapes.push_back(std::move(shape));
  return static_cast<int>(names.size()) - 1;
}

std::string Glossary::spell(std::int64_t extent) const {
  constexpr std::int64_t kShort = 16;
  for (const int input : program.inputs) {
    if (const auto axis = std::ranges::find(shapes[input], extent);
        extent > kShort && axis != shapes[input].end()) {
      return fmt::format("size({},{})", names[input], axis - shapes[input].begin());
    }
  }
  return std::to_string(extent);
}

Expr guarded(Expr value, std::span<const Guard> guards) {
  for (const Guard& guard : std::views::reverse(guards)) {
    value = guard.holds ? where(guard.condition, value, whole(0))
                        : where(guard.condition, whole(0), value);
  }
  return value;
}

int Draft::add_index(const std::string& wish, std::int64_t extent) {
  if (wishes_.size() == kMaxStatementIndices) {
    fail(ErrorKind::Value, "the gradient {} needs over {} indices; split the program",
         glossary_->names[tensor_], kMaxStatementIndices);
  }
  wishes_.push_back(wish);
  extents_.push_back(extent);
  return static_cast<int>(wishes_.size()) - 1;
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
  node.id = is_scan(node) ? renaming.at(node.id)->id : node.id;
  return make(std::move(node));
}

void Draft::define(std::span<const int> indices, const Expr& body) {
  Renaming renaming;
  for (const int index : indices) {
    renaming[index] = make_index(left_.emplace_back(copy_index(index)));
  }
  body_ = rename(body, renaming);
}

/// The result's indices take their names from the first read, where its subscripts are plain.
void Draft::open_left(const Node* access) {
  const Shape& shape = glossary_->shapes[tensor_];
  for (std::size_t axis = left_.size(); axis < shape.size(); ++axis) {
    const bool is_plain = access != nullptr && access->operands[axis]->kind == Kind::Index;
    const int source = is_plain ? access->operands[axis]->id : -1;
    left_.push_back(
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
  const Fit fit = fit_of(value, extents_[index], extents_);
  if (fit != Fit::Exact && fit != Fit::Inside && !is_cancelled_by(term.value, padded, index)) {
    term.conditions.push_back(call(Op::And, call(Op::GreaterEqual, value, whole(0)),
                                   call(Op::Less, value, whole(extents_[index]))));
  }
  term.eliminate(index, value);
}

/// Solves subscript = target for the longest summed index that it can, so that the
/// gradient costs what the read did. Otherwise that equation becomes a condition.
void Draft::solve(Term& term, const Expr& subscript, const Expr& target, int padded) {
  const bool is_affine = fit_of(subscript, 0, extents_) != Fit::Lookup;
  int chosen = -1;
  std::int64_t step = 0;
  for (const int index : term.summed) {
    const std::int64_t own = is_affine ? coefficient_of(subscript, index).value_or(0) : 0;
    if (own != 0 && (chosen < 0 || extents_[index] > extents_[chosen])) {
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
    for (int axis = 0; axis < std::ssize(left_); ++axis) {
      if ((access.operands[axis]->kind == Kind::Index) == plain) {
        const Expr subscript = term.subscripts[axis];  // a copy, since solving changes the term
        solve(term, subscript, make_index(left_[axis]), padded);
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
  body_ = body_ ? body_ + sum : sum;
}

void Draft::finish(int mask) {
  open_left(nullptr);
  body_ = body_ ? body_ : number(0);
  if (mask >= 0) {
    body_ = make_access(mask, DType::Bool, left_) * body_;
  }
}

std::set<int> Draft::reads() const {
  std::set<int> tensors;
  visit(body_, [&](const Expr& node) {
    if (node->kind == Kind::Access) {
      tensors.insert(node->id);
    } else if (node->kind == Kind::Extent) {
      tensors.insert(glossary_->program.indices[node->id].sized_tensor);
    }
  });
  return tensors;
}

/// The indices to which plain subscripts give the right extent, and no other.
std::set<int> Draft::implied_indices() const {
  std::set<std::pair<int, std::size_t>> shifted;
  std::vector<std::tuple<int, int, std::size_t>> plain;
  visit(body_, [&](const Expr& node) {
    for (std::size_t axis = 0; node->kind == Kind::Access && axis < node->operands.size(); ++axis) {
      if (node->operands[axis]->kind == Kind::Index) {
        plain.emplace_back(node->operands[axis]->id, node->id, axis);
      } else {
        shifted.emplace(node->id, axis);
      }
    }
  });
  std::set<int> implied;
  for (const auto& [index, tensor, axis] : plain) {
    if (!shifted.contains({tensor, axis})) {
      implied.insert(index);
    }
  }
  for (const auto& [index, tensor, axis] : plain) {
    if (glossary_->shapes[tensor][axis] != extents_[index]) {
      implied.erase(index);
    }
  }
  return implied;
}

std::string Draft::text() const {
  // A reduction's binding of i is printed as index kMaxStatementIndices + i, so that it may state
  // an extent.
  std::vector<std::string> taken = glossary_->names;
  std::map<int, std::string> spellings;
  const std::set<int> implied = implied_indices();
  const auto bind = [&](int index) {
    spellings[index] = taken.emplace_back(free_name(wishes_[index], taken));
    return implied.contains(index) ? taken.back()
                                   : taken.back() + ":" + glossary_->spell(extents_[index]);
  };
  const std::string left = left_.empty() ? "" : "(" + join(left_, ",", bind) + ")";
  std::set<int> in_subscripts;
  const auto mark = [&](const auto& self, const Expr& expr, bool in_subscript) -> Expr {
    Node node = *expr;
    for (int& index : node.indices) {
      spellings[index + kMaxStatementIndices] = bind(index);
      index += kMaxStatementIndices;
    }
    if (in_subscript && node.kind == Kind::Access && node.operands.empty()) {
      in_subscripts.insert(node.id);
    }
    for (Expr& operand : node.operands) {
      operand = self(self, operand, in_subscript || node.kind == Kind::Access);
    }
    return make(std::move(node));
  };
  const Expr marked = mark(mark, body_, false);
  const auto tensor = [&](int id) {
    return glossary_->names[id] + (in_subscripts.contains(id) ? "()" : "");
  };
  const auto index = [&](int id) { return spellings.at(id); };
  const auto extent = [&](int id) { return glossary_->program.indices[id].name; };
  return fmt::format("{}{} = {}\n", glossary_->names[tensor_], left,
                     print(marked, Names{tensor, index, extent}));
}

}  // namespace fibril::lang
