// Solves a comparison for an index, so that a loop need visit only the coordinates that meet it.

#pragma once

#include <optional>
#include <span>

#include "lang/expr.hpp"

namespace fibril::lang {

/// A comparison of integers, or its opposite.
struct Test {
  const Node* comparison = nullptr;
  bool holds = true;

  bool operator==(const Test&) const = default;
};

/// The values of an index at which a test may pass. Both ends are included, and are expressions of
/// the test's other indices. A null end sets no limit.
struct Limits {
  Test test;
  Expr low;
  Expr high;
  bool is_exact = true;  ///< whether the test passes everywhere between them

  [[nodiscard]] bool is_point() const { return low && low == high; }
};

/// None unless `index` occurs once in the comparison, under sums, `abs`, and products with or
/// quotients by positive literals.
std::optional<Limits> solve_for(const Test& test, int index, std::span<const std::int64_t> extents);

/// A scatter's own index, or else the longest for which `test` can be solved, or -1.
int solvable_index(const Test& test, std::span<const std::int64_t> extents);

}  // namespace fibril::lang
