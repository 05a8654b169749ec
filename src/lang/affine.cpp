#include "lang/affine.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace fibril::lang {
namespace {

constexpr double kLargestCoefficient = 0x1p40;
/// Beyond these, a number is only a value, which may wrap.
constexpr Range kCoefficients{-kMaxInt32 - 1, kMaxInt32 + 1};

/// sum + a * b
std::int64_t add_product(std::int64_t sum, std::int64_t a, std::int64_t b) {
  if (std::abs(1.0 * sum) + std::abs(1.0 * a * b) > kLargestCoefficient) {
    fail(ErrorKind::Value, "a subscript has a coefficient beyond 2**40");
  }
  return sum + a * b;
}

/// sum + factor * term
Affine add_multiple(Affine sum, const Affine& term, std::int64_t factor) {
  sum.constant = add_product(sum.constant, term.constant, factor);
  sum.factors.resize(std::max(sum.factors.size(), term.factors.size()));
  for (std::size_t variable = 0; variable < term.factors.size(); ++variable) {
    sum.factors[variable] = add_product(sum.factors[variable], term.factors[variable], factor);
  }
  while (!sum.factors.empty() && sum.factors.back() == 0) {
    sum.factors.pop_back();
  }
  for (const Quotient& quotient : term.quotients) {
    auto same = std::ranges::find_if(sum.quotients, [&](const Quotient& own) {
      return own.divisor == quotient.divisor && own.dividend == quotient.dividend;
    });
    if (same == sum.quotients.end()) {
      same = sum.quotients.insert(same, {quotient.dividend, quotient.divisor, 0});
    }
    same->factor = add_product(same->factor, quotient.factor, factor);
  }
  std::erase_if(sum.quotients, [](const Quotient& quotient) { return quotient.factor == 0; });
  std::ranges::sort(sum.quotients, std::less());
  return sum;
}

std::optional<IndexValue> index_value_of(std::int64_t number) {
  const Range range{number, number};
  return range.is_within(kCoefficients) ? std::optional(IndexValue{{number}, range}) : std::nullopt;
}

std::optional<IndexValue> combine_indices(Op op, const IndexValue& a, const IndexValue& b) {
  const std::int64_t constant = b.affine.constant;
  const bool is_divisor = b.affine.is_constant() && constant > 0;
  const Range range = range_of(op, DType::Int64, std::array{a.range, b.range});
  if (op == Op::Add || op == Op::Subtract) {
    return IndexValue{a.affine + b.affine * (op == Op::Add ? 1 : -1), range};
  }
  if (op == Op::Negate) {
    return IndexValue{a.affine * -1, range};
  }
  if (op == Op::Multiply && (a.affine.is_constant() || b.affine.is_constant())) {
    return IndexValue{b.affine.is_constant() ? a.affine * constant : b.affine * a.affine.constant,
                      range};
  }
  if (op == Op::FloorDivide && is_divisor) {
    return IndexValue{divide(a.affine, constant), *exact_range(op, a.range, {constant, constant})};
  }
  if (op == Op::Modulo && is_divisor) {
    return IndexValue{a.affine + divide(a.affine, constant) * -constant, {0, constant - 1}};
  }
  return std::nullopt;
}

}  // namespace

Affine Affine::variable(int number) {
  Affine affine{.factors = std::vector<std::int64_t>(number + 1)};
  affine.factors.back() = 1;
  return affine;
}

bool Affine::is_constant() const {
  return factors.empty() && quotients.empty();
}

std::int64_t Affine::factor(int variable) const {
  return variable < std::ssize(factors) ? factors[variable] : 0;
}

bool Affine::uses(int variable) const {
  return factor(variable) != 0 || std::ranges::any_of(quotients, [&](const Quotient& quotient) {
           return quotient.dividend.uses(variable);
         });
}

std::int64_t Affine::at(std::span<const std::int64_t> variables) const {
  // It wraps, since a saved plan may hold any numbers.
  std::uint64_t sum = constant;
  for (std::size_t variable = 0; variable < factors.size(); ++variable) {
    sum += static_cast<std::uint64_t>(factors[variable]) * variables[variable];
  }
  for (const auto& [dividend, divisor, factor] : quotients) {
    sum += static_cast<std::uint64_t>(factor) * floor_divide(dividend.at(variables), divisor);
  }
  return static_cast<std::int64_t>(sum);
}

std::strong_ordering Affine::operator<=>(const Affine& other) const {
  return std::tie(constant, factors, quotients) <=>
         std::tie(other.constant, other.factors, other.quotients);
}

Affine operator+(Affine a, const Affine& b) {
  return add_multiple(std::move(a), b, 1);
}

Affine operator*(const Affine& a, std::int64_t factor) {
  return add_multiple({}, a, factor);
}

Affine divide(const Affine& dividend, std::int64_t divisor) {
  Affine whole{floor_divide(dividend.constant, divisor)};
  for (int variable = 0; variable < std::ssize(dividend.factors); ++variable) {
    if (dividend.factors[variable] % divisor == 0) {
      whole = add_multiple(whole, Affine::variable(variable), dividend.factors[variable] / divisor);
    }
  }
  for (const Quotient& quotient : dividend.quotients) {
    if (quotient.factor % divisor == 0) {
      whole.quotients.push_back({quotient.dividend, quotient.divisor, quotient.factor / divisor});
    }
  }
  const Affine rest = add_multiple(dividend, whole, -divisor);
  return rest.is_constant() ? whole : whole + Affine{.quotients = {{rest, divisor}}};
}

std::optional<IndexValue> evaluate_indices(const Expr& expr, const Bindings& bindings,
                                           std::span<const std::int64_t> extents,
                                           bool takes_masks) {
  if (expr->dtype != DType::Int64) {
    return std::nullopt;
  }
  switch (expr->kind) {
    case Kind::Literal: return index_value_of(expr->value.as_integer());
    case Kind::Extent: return index_value_of(extents[expr->id]);
    case Kind::Index: return IndexValue{bindings.at(expr->id), {0, extents[expr->id] - 1}};
    case Kind::Call: break;
    default: return std::nullopt;
  }
  const auto operand = [&](int at) {
    return evaluate_indices(expr->operands[at], bindings, extents, takes_masks);
  };
  const std::optional<IndexValue> a = operand(0);
  std::optional<IndexValue> b = a && expr->operands.size() == 2 ? operand(1) : a;
  if (b && takes_masks && expr->op == Op::And &&
      std::has_single_bit(static_cast<std::uint64_t>(++b->affine.constant))) {
    return combine_indices(Op::Modulo, *a, *b);
  }
  return b ? combine_indices(expr->op, *a, *b) : std::nullopt;
}

}  // namespace fibril::lang
