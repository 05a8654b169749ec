// Subscripts: sums of multiples of numbered variables, and of such sums divided by literals.

#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "lang/expr.hpp"
#include "lang/range.hpp"

namespace fibril::lang {

struct Quotient;

/// Equal sums have equal members.
struct Affine {
  std::int64_t constant = 0;
  std::vector<std::int64_t> factors;  ///< by variable; the last is not 0
  std::vector<Quotient> quotients;    ///< sorted

  static Affine variable(int number);

  [[nodiscard]] bool is_constant() const;
  [[nodiscard]] std::int64_t factor(int variable) const;
  [[nodiscard]] bool uses(int variable) const;
  [[nodiscard]] std::int64_t at(std::span<const std::int64_t> variables) const;

  std::strong_ordering operator<=>(const Affine& other) const;
  bool operator==(const Affine& other) const { return std::is_eq(*this <=> other); }
};

/// factor * (dividend // divisor)
struct Quotient {
  Affine dividend;
  std::int64_t divisor = 2;
  std::int64_t factor = 1;

  std::strong_ordering operator<=>(const Quotient&) const = default;
};

// These refuse a coefficient that no tensor's size comes near.
Affine operator+(Affine a, const Affine& b);
Affine operator*(const Affine& a, std::int64_t factor);

/// Rounds down. What the divisor divides stays out of the quotient, so (2y + 3) // 2 is y + 1.
Affine divide(const Affine& dividend, std::int64_t divisor);

/// What each index of a statement stands for.
using Bindings = std::map<int, Affine>;

struct IndexValue {
  Affine affine;
  Range range;
};

/// None unless `expr` is made of indices and integers by sums, and by products with, quotients by
/// and remainders by a constant. With `takes_masks`, `& 7` counts as `% 8`.
std::optional<IndexValue> evaluate_indices(const Expr& expr, const Bindings& bindings,
                                           std::span<const std::int64_t> extents,
                                           bool takes_masks = false);

}  // namespace fibril::lang
