// The factors of a sum, as operands that tiles could read.

#pragma once

#include "plan/algebra.hpp"

namespace fibril::plan {

std::vector<Expr> reductions_in(const Expr& expr);

/// Whether `sum` is a sum in a type that tiles have.
bool suits_tiles(const Expr& sum);

/// A sum's factors, by whether they depend on its indices.
struct Factors {
  explicit Factors(const Expr& sum);
  Factors(std::vector<Expr> own, std::vector<Expr> others)
      : inside(std::move(own)), outside(std::move(others)) {}

  std::vector<Expr> inside;
  std::vector<Expr> outside;
};

/// The access that `factor` is or casts, if its items lie on a grid and tiles can read their type.
/// The grid may reach outside the tensor.
Expr operand_of(const Expr& factor);

/// A term that is cheap arithmetic on two dense operands, each read in the reduction's type.
struct CustomTerm {
  Expr a;
  Expr b;
  int operations = 1;  ///< with the reduction's own, in instructions
};

std::optional<CustomTerm> as_custom_term(const Plan& plan, const Expr& reduce);

/// Pieces that, once stored, would leave a sum nearer to a product of two such operands.
std::vector<Split> find_operand_splits(const Plan& plan, const Expr& expr);

}  // namespace fibril::plan
