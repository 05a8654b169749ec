#include "plan/masks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// What a value is at the closed coordinates, once all other indices are fixed. Where it may be
/// NaN, it is so at all of them or at none. So the one that a tile keeps stands for the rest.
enum class Closed : std::uint8_t {
  Fixed,          ///< it does not depend on the coordinate
  Same,           ///< one value at all of them
  MinusInfinity,  ///< or NaN
  Zero,           ///< or NaN
  Finite,
  Unknown,
};

bool is_same(Closed value) {
  return value <= Closed::MinusInfinity;
}

bool is_literal(const Expr& expr, FunctionRef<bool(double)> test) {
  return expr->kind == Kind::Literal && !is_complex(expr->dtype) && test(expr->value.as_real());
}

Closed of_closed_branch(const Expr& branch) {
  if (is_literal(branch, [](double value) { return value == -HUGE_VAL; })) {
    return Closed::MinusInfinity;
  }
  return is_literal(branch, [](double value) { return value == 0; }) ? Closed::Zero
                                                                     : Closed::Unknown;
}

/// Whether ranges of indices and of operands can bound it.
bool has_ranges(const Expr& condition, const std::set<int>& made) {
  const auto is_operand = [&](const Expr& node) {
    return node->kind == Kind::Access && !made.contains(node->id) &&
           std::ranges::count(node->fits, Fit::Exact) == std::ssize(node->fits);
  };
  if (tests_for_infinity(condition)) {
    return is_operand(condition->operands[0]);
  }
  return !is_inexact(condition->dtype) && !condition->reduces &&
         (condition->kind == Kind::Access
              ? is_operand(condition)
              : std::ranges::all_of(condition->operands, [&](const Expr& operand) {
                  return has_ranges(operand, made);
                }));
}

/// One attempt: a `where` of one member.
class MaskProof {
 public:
  MaskProof(const std::vector<Member>& members, const std::set<int>& made, const Member& owner,
            Expr where, int column)
      : mask{.condition = where->operands[0],
             .opens_when = of_closed_branch(where->operands[2]) != Closed::Unknown,
             .indices = owner.axes},
        members_(members),
        made_(made),
        owner_(&owner),
        where_(std::move(where)) {
    mask.indices.push_back(column);
  }

  bool holds() {
    for (const Member& member : members_) {
      member_ = &member;
      stored_[member.tensor] = closed(member.body);
    }
    return is_sound_;
  }

  Region::Mask mask;

 private:
  Closed closed(const Expr& expr) {
    std::vector<Closed> parts;
    for (const Expr& operand : expr->kind == Kind::Access ? std::vector<Expr>() : expr->operands) {
      parts.push_back(closed(operand));
    }
    const std::size_t count = (expr->free & member_->columns).items().size();
    is_sound_ = is_sound_ && count <= 1 && !is_complex(expr->dtype);
    if (expr->kind == Kind::Reduce) {
      const bool keeps = expr->op == Op::Add ? parts[0] == Closed::Zero
                                             : expr->op != Op::Multiply && is_same(parts[0]);
      is_sound_ = is_sound_ && (keeps || (IndexSet(expr->indices) & member_->columns).empty());
      return count == 0 ? Closed::Fixed : keeps ? parts[0] : Closed::Unknown;
    }
    if (count == 0) {
      return Closed::Fixed;
    }
    if (expr == where_ && member_ == owner_) {
      return of_closed_branch(expr->operands[mask.opens_when ? 2 : 1]);
    }
    if (expr->kind == Kind::Access && made_.contains(expr->id)) {
      return stored_.at(expr->id) == Closed::Fixed ? Closed::Same : stored_.at(expr->id);
    }
    const Closed value = expr->kind == Kind::Call ? of_call(expr, parts) : Closed::Unknown;
    return value == Closed::Unknown && !is_inexact(expr->dtype) ? Closed::Finite : value;
  }

  /// An operand is taken to be finite, which each call then checks.
  bool is_harmless(const Expr& expr, Closed value) {
    if (is_same(value) || value == Closed::Finite || value == Closed::Zero) {
      return true;
    }
    if (is_call(expr, Op::Cast) && promote(expr->operands[0]->dtype, expr->dtype) == expr->dtype) {
      return !is_inexact(expr->operands[0]->dtype) || is_harmless(expr->operands[0], value);
    }
    const bool is_operand =
        expr->kind == Kind::Access && !made_.contains(expr->id) && !lang::is_padded(expr);
    if (is_operand) {
      mask.finite.push_back(expr->id);
    }
    return is_operand;
  }

  Closed of_call(const Expr& call, const std::vector<Closed>& parts) {
    const Op op = call->op;
    const bool commutes = op == Op::Add || op == Op::Multiply;
    const std::size_t own =
        commutes && parts[0] != Closed::Zero && parts[0] != Closed::MinusInfinity ? 1 : 0;
    const Expr& other = call->operands[parts.size() == 2 ? 1 - own : 0];
    const Closed beside = parts[parts.size() == 2 ? 1 - own : 0];
    const bool is_cast = op == Op::Cast && is_inexact(call->dtype);
    if (parts[own] == Closed::Zero &&
        (is_cast || (op == Op::Multiply && is_harmless(other, beside)) ||
         (op == Op::Divide && is_same(beside)))) {
      return Closed::Zero;
    }
    if (parts[own] == Closed::MinusInfinity && op == Op::Exp) {
      return Closed::Zero;
    }
    if (parts[own] == Closed::MinusInfinity &&
        (is_cast || ((op == Op::Add || op == Op::Subtract) && is_harmless(other, beside)) ||
         ((op == Op::Multiply || op == Op::Divide) &&
          is_literal(other, [](double value) { return value > 0; })))) {
      return Closed::MinusInfinity;
    }
    return std::ranges::all_of(parts, is_same) ? Closed::Same : Closed::Unknown;
  }

  const std::vector<Member>& members_;
  const std::set<int>& made_;
  const Member* owner_;
  Expr where_;
  std::map<int, Closed> stored_;
  const Member* member_ = nullptr;
  bool is_sound_ = true;
};

}  // namespace

bool tests_for_infinity(const Expr& expr) {
  return (is_call(expr, Op::Equal) || is_call(expr, Op::NotEqual)) &&
         is_literal(expr->operands[1], [](double value) { return std::isinf(value); });
}

std::optional<Region::Mask> find_mask(const std::vector<Member>& members) {
  std::set<int> made;
  for (const Member& member : members) {
    made.insert(member.tensor);
  }
  std::optional<Region::Mask> found;
  for (const Member& owner : members) {
    visit(owner.body, [&](const Expr& node) {
      if (found || !is_call(node, Op::Where) || !has_ranges(node->operands[0], made)) {
        return;
      }
      const std::vector<int> columns = (node->free & owner.columns).items();
      if (columns.size() == 1) {
        MaskProof proof(members, made, owner, node, columns[0]);
        found = proof.holds() ? std::optional(proof.mask) : std::nullopt;
      }
    });
  }
  return found;
}

}  // namespace fibril::plan
