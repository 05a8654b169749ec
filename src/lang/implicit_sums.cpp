#include "lang/implicit_sums.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fibril::lang {
namespace {

bool is_additive(const Expr& expr) {
  return is_call(expr, Op::Add) || is_call(expr, Op::Subtract);
}

class SumPlacer {
 public:
  /// `later` are the indices whose sums are still to be placed after that over `index`.
  SumPlacer(Expr top, int index, std::span<const int> later, const Program& program)
      : top_(std::move(top)), index_(index), later_(later), program_(program) {}

  [[nodiscard]] Expr run() const { return place(top_, true); }

 private:
  [[nodiscard]] bool uses(const Expr& expr) const { return expr->free.contains(index_); }

  [[nodiscard]] int count_uses(const Expr& expr) const {
    int count = expr->kind == Kind::Index && uses(expr) ? 1 : 0;
    for (const Expr& operand : expr->operands) {
      count += uses(expr) ? count_uses(operand) : 0;
    }
    return count;
  }

  [[nodiscard]] Expr sum(const Expr& expr) const { return make_reduce(Op::Add, {index_}, expr); }

  /// Without `strict`, passes through whatever the rule would refuse: the innermost spelling.
  [[nodiscard]] Expr place(const Expr& expr, bool strict) const {
    const auto descend = [&] {
      return map_operands(expr, [&](const Expr& operand) { return place(operand, strict); });
    };
    if (!uses(expr)) {
      return expr;
    }
    if (is_call(expr, Op::Multiply) &&
        std::ranges::all_of(expr->operands, [&](const Expr& side) { return uses(side); })) {
      const Expr mixed = find_mixed_sum(expr);
      if (mixed && strict) {
        refuse(expr, mixed, "one term here lacks it and another uses it twice");
      }
      return mixed ? descend() : sum(expr);
    }
    if (expr->kind == Kind::Access || (expr->kind == Kind::Index && !strict)) {
      return sum(expr);
    }
    if (strict) {
      check_passage(expr);
    }
    return descend();
  }

  void check_passage(const Expr& expr) const {
    if (is_additive(expr) || is_call(expr, Op::Multiply) || is_call(expr, Op::Negate) ||
        is_reduce(expr, Op::Add) || (expr->kind == Kind::Scan && expr->op == Op::Add)) {
      return;
    }
    if (is_call(expr, Op::Divide)) {
      if (uses(expr->operands[1])) {
        refuse(expr, expr, "it is used in a divisor");
      }
    } else if (expr->kind == Kind::Reduce || expr->kind == Kind::Select) {
      if (count_uses(expr) != count_uses(top_)) {
        refuse(expr, expr, "it is used both inside and outside this reduction");
      }
    } else {
      const bool compares = expr->kind == Kind::Call && is_comparison(expr->op);
      refuse(expr, expr,
             compares ? "it is used inside a comparison" : "it is used inside a function");
    }
  }

  void collect_terms(const Expr& expr, std::vector<Expr>& terms) const {
    if (!is_additive(expr)) {
      terms.push_back(expr);
      return;
    }
    for (const Expr& side : expr->operands) {
      collect_terms(side, terms);
    }
  }

  /// A `+` or `-` below `expr` in which one term lacks the index and another uses it twice.
  [[nodiscard]] Expr find_mixed_sum(const Expr& expr) const {
    if (!uses(expr) || expr->kind == Kind::Access) {
      return nullptr;
    }
    std::vector<Expr> terms;
    collect_terms(expr, terms);
    if (!std::ranges::all_of(terms, [&](const Expr& term) { return uses(term); }) &&
        std::ranges::any_of(terms, [&](const Expr& term) { return count_uses(term) > 1; })) {
      return expr;
    }
    for (const Expr& below : terms.size() > 1 ? terms : expr->operands) {
      if (Expr mixed = find_mixed_sum(below)) {
        return mixed;
      }
    }
    return nullptr;
  }

  /// Whether the sum would come down from `expr` to `part`.
  [[nodiscard]] bool reaches(const Expr& expr, const Expr& part) const {
    const auto is_user = [&](const Expr& side) { return uses(side); };
    const bool stays = is_call(expr, Op::Multiply) && std::ranges::all_of(expr->operands, is_user);
    return uses(expr) && (expr == part ||
                          (!stays && std::ranges::any_of(expr->operands, [&](const Expr& operand) {
                            return reaches(operand, part);
                          })));
  }

  /// The spellings settle every sum that would be refused at `whole`.
  [[noreturn]] void refuse(const Expr& whole, const Expr& at, std::string_view reason) const {
    std::vector<int> indices{index_};
    Expr innermost = place(whole, false);
    for (const int other : later_) {
      if (const SumPlacer placer(top_, other, {}, program_); placer.reaches(top_, whole)) {
        indices.push_back(other);
        innermost = placer.place(innermost, false);
      }
    }
    const std::string outer = print(make_reduce(Op::Add, indices, whole), program_);
    const std::string inner = print(innermost, program_);
    const std::string where = annotate(
        program_.text, {at->place},
        fmt::format("the sum over {} is ambiguous: {}", program_.indices[index_].name, reason));
    throw Error(ErrorKind::Value, fmt::format("{}\nwrite {}{}", where, outer,
                                              inner == outer ? "" : "\n   or " + inner));
  }

  Expr top_;
  int index_;
  std::span<const int> later_;
  const Program& program_;
};

}  // namespace

Expr place_implicit_sums(const Expr& body, const IndexSet& kept, const Program& program) {
  Expr placed = body;
  const std::vector<int> summed = (body->free - kept).items();
  for (std::size_t at = 0; at < summed.size(); ++at) {
    placed = SumPlacer(placed, summed[at], std::span(summed).subspan(at + 1), program).run();
  }
  return placed;
}

}  // namespace fibril::lang
