#pragma once

#include <set>

#include "lang/glossary.hpp"

namespace fibril::lang {

/// A `where` that an expression lies under, and in which branch.
struct Guard {
  Expr condition;
  bool holds = true;
};

/// `value` where all of `guards` allow it, and elsewhere 0. The first is outermost.
Expr guarded(Expr value, std::span<const Guard> guards);

/// The gradient of one subexpression, at each value of the indices around it.
struct Adjoint {
  Expr value;
  std::vector<int> scope;
  /// Applied last, so that a branch that is not taken has no effect, even if its slope is NaN.
  std::vector<Guard> guards;
};

/// One statement of a derived program. It takes expressions over the indices of the source program,
/// and gives each binding an index of its own.
class Draft {
 public:
  Draft(const Glossary& glossary, int tensor) : glossary_(&glossary), own_{tensor} {}

  /// tensor(indices) = body
  void define(std::span<const int> indices, const Expr& body);

  /// Adds `adjoint` to the entries that `access` reads. `padded` is a tensor known to read as 0
  /// outside itself.
  void scatter(const Node& access, const Adjoint& adjoint, int padded);

  /// Ends the scattering. The sum is multiplied by the tensor `mask`, unless that is negative.
  void finish(int mask);

  [[nodiscard]] const Equation& equation() const { return own_; }
  [[nodiscard]] std::set<int> reads() const;

 private:
  using Renaming = std::map<int, Expr>;

  /// A summand on its way to the result's indices.
  struct Term {
    std::vector<int> summed;
    std::vector<Expr> subscripts;
    Expr value;
    std::vector<Expr> conditions;  ///< on indices alone
    std::vector<Expr> lookups;     ///< conditions on data

    void eliminate(int index, const Expr& replacement);
  };

  int add_index(const std::string& wish, std::int64_t extent);
  int copy_index(int source);
  void open_left(const Node* access);
  Expr rename(const Expr& expr, const Renaming& renaming);
  void require_inside(Term& term, int index, const Expr& value, int padded) const;
  void solve(Term& term, const Expr& subscript, const Expr& target, int padded);

  const Glossary* glossary_;
  Equation own_;
};

}  // namespace fibril::lang
