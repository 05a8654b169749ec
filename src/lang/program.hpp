#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lang/expr.hpp"

namespace fibril::lang {

/// Leaves the planner half of the index numbers for the copies that it makes.
inline constexpr int kMaxIndices = IndexSet::kCapacity / 2;
inline constexpr int kMaxStatementIndices = 512;

/// An index of one statement. `size(T, axis)` is the extent of an index made for it.
struct Index {
  std::string name;
  Place place = 0;
  int statement = 0;
  Expr extent;            ///< the n of `name:n`, if given
  int sized_tensor = -1;  ///< the T of `size(T, axis)`
  int sized_axis = 0;
  Expr reach;  ///< of a scatter's axis with no stated extent: the affine subscript that gives one
};

struct Symbol {
  std::string name;
  Place place = 0;
  int statement = -1;  ///< the one that defines it; none for an input
};

struct Statement {
  int tensor = 0;
  std::vector<int> indices;
  Expr body;
};

/// A program whose names are resolved and whose sums are all explicit. It has no types yet.
struct Program {
  std::string text;
  std::vector<Symbol> tensors;
  std::vector<int> inputs;  ///< tensors, in the order of their first use
  std::vector<Index> indices;
  std::vector<Statement> statements;
};

/// Parses `text` and resolves its names. Those in `operands` hide functions and literals.
Program read_program(std::string_view text, std::span<const std::string_view> operands = {});

/// Whether `name` is that of a function, unless a tensor hides it.
bool is_function(std::string_view name);

/// Whether `name` is that of a literal, or of a function that only a given operand or a statement
/// can hide. Other functions also give way to a name that is used with an index, as in sign(i).
bool is_builtin(std::string_view name);

/// `expr`, with the names that `program` gave.
std::string print(const Expr& expr, const Program& program, bool is_subscript = false);

}  // namespace fibril::lang
