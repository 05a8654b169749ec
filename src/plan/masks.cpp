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

/// Whether ranges of indices and of integer operands can bound it.
bool has_ranges(const Expr& condition, const std::set<int>& made) {
  bool holds = !condition->reduces;
  visit(condition, [&](const Expr& node) {
    holds = holds && !is_inexact(node->dtype) &&
            (node->kind != Kind::Access ||
             (!made.contains(node->id) &&
              std::ranges::count(node->fits, Fit::Exact) == std::ssize(node->fits)));
  });
  return holds;
}

/// One attempt: a `where` of one member, along one index.
class MaskProof {
 public:
  MaskProof(const Plan& plan, const std::vector<TiledNest>& members, const std::set<int>& made,
            std::size_t owner, Expr where, int index)
      : plan_(plan), members_(members), made_(made), owner_(owner), where_(std::move(where)) {
    narrowed.resize(members.size());
    narrowed[owner] = IndexSet(std::array{index});
    mask = {.condition = where_->operands[0],
            .opens_when = of_closed_branch(where_->operands[2]) != Closed::Unknown,
            .indices = members[owner].indices};
    mask.indices.push_back(index);
  }

  bool holds(FunctionRef<bool(int)> is_kept) {
    while (is_sound_ && spread()) {
    }
    for (member_ = 0; is_sound_ && member_ < members_.size(); ++member_) {
      check_member();
    }
    return is_sound_ &&
           std::ranges::none_of(modes_, [&](const auto& entry) { return is_kept(entry.first); });
  }

  Region::Mask mask;
  std::vector<IndexSet> narrowed;  ///< by member

 private:
  /// Follows the index through the tensors that the members hand each other. Returns whether it
  /// got further.
  bool spread() {
    bool grew = false;
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const auto link = [&](const Expr& node) {
        for (int mode = 0; node->kind == Kind::Access && made_.contains(node->id) &&
                           mode < std::ssize(node->operands);
             ++mode) {
          const IndexSet& used = node->operands[mode]->free;
          const bool is_reached = !(used & narrowed[member]).empty();
          const bool is_known = modes_.contains(node->id) && modes_[node->id] == mode;
          if (is_reached || is_known) {
            is_sound_ = is_sound_ && node->fits[mode] == Fit::Exact &&
                        modes_.emplace(node->id, mode).first->second == mode;
            narrowed[member] |= used;
            grew = grew || is_reached != is_known;
          }
        }
      };
      const Nest& nest = members_[member].nest;
      visit_values(nest, link);
      link(lang::make_access(nest.tensor, nest.body->dtype, nest.indices));
    }
    return grew;
  }

  void check_member() {
    const Nest& nest = members_[member_].nest;
    const IndexSet& own = narrowed[member_];
    is_sound_ = nest.companions.empty() && !nest.body->can_fail && !nest.scan &&
                (own & IndexSet(members_[member_].indices)).empty() &&
                std::ranges::all_of(own.items(),
                                    [&](int index) { return is_separable(plan_, nest, index); });
    const IndexSet scattered = IndexSet(nest.outer) - IndexSet(nest.indices);
    stored_[nest.tensor] =
        closed(make_reduce(nest.scatter.value_or(Op::Add), scattered.items(), nest.body));
  }

  Closed closed(const Expr& expr) {
    std::vector<Closed> parts;
    for (const Expr& operand : expr->kind == Kind::Access ? std::vector<Expr>() : expr->operands) {
      parts.push_back(closed(operand));
    }
    const std::size_t count = (expr->free & narrowed[member_]).items().size();
    // A pinned sum must be grouped as it is in its other readers.
    is_sound_ = is_sound_ && count <= 1 && !is_call(expr, Op::Pin) && !is_complex(expr->dtype);
    if (expr->kind == Kind::Reduce) {
      const bool keeps = expr->op == Op::Add ? parts[0] == Closed::Zero
                                             : expr->op != Op::Multiply && is_same(parts[0]);
      is_sound_ = is_sound_ && (keeps || (IndexSet(expr->indices) & narrowed[member_]).empty());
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

  const Plan& plan_;
  const std::vector<TiledNest>& members_;
  const std::set<int>& made_;
  std::size_t owner_;
  Expr where_;
  std::map<int, int> modes_;  // by tensor that a member makes: the mode that is narrowed
  std::map<int, Closed> stored_;
  std::size_t member_ = 0;
  bool is_sound_ = true;
};

}  // namespace

std::optional<Region::Mask> find_mask(const Plan& plan, std::vector<TiledNest>& members,
                                      FunctionRef<bool(int)> is_kept) {
  std::set<int> made;
  std::vector<std::pair<std::size_t, Expr>> wheres;
  for (std::size_t member = 0; member < members.size(); ++member) {
    visit(members[member].nest.body, [&](const Expr& node) {
      if (is_call(node, Op::Where) && has_ranges(node->operands[0], made)) {
        wheres.emplace_back(member, node);
      }
    });
    std::ranges::copy(results_of(members[member].nest), std::inserter(made, made.end()));
  }
  for (const auto& [owner, where] : wheres) {
    for (const int index : (where->operands[0]->free - IndexSet(members[owner].indices)).items()) {
      MaskProof proof(plan, members, made, owner, where, index);
      if (plan.extents[index] > 2 * plan.target.least_tile && proof.holds(is_kept)) {
        for (std::size_t member = 0; member < members.size(); ++member) {
          members[member].narrowed = proof.narrowed[member];
        }
        return proof.mask;
      }
    }
  }
  return std::nullopt;
}

}  // namespace fibril::plan
