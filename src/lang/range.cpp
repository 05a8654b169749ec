#include "lang/range.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace fibril::lang {
namespace {

using Wide = __int128;

/// Of a function that is monotone in each operand.
template <class Function>
Range over_corners(const Range& a, const Range& b, const Function& function) {
  const auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high),
                                        function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

/// Of a divisor above 0. Within one period of a fixed one, the remainder rises with `a`.
Range range_of_remainder(const Range& a, const Range& b) {
  const Wide whole = floor_divide(a.low, b.low) * b.low;
  return b.low == b.high && a.high - whole < b.low ? Range{a.low - whole, a.high - whole}
                                                   : Range{0, b.high - 1};
}

/// Of a comparison or of logic: whether it must hold, and whether it may.
Range truth_range(Op op, const Range& a, const Range& b) {
  const auto truth = [](bool must, bool may) { return Range{must ? 1 : 0, may ? 1 : 0}; };
  const bool are_equal = a.low == a.high && a == b;
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::Less: return truth(a.high < b.low, a.low < b.high);
    case Op::LessEqual: return truth(a.high <= b.low, a.low <= b.high);
    case Op::Greater: return truth_range(Op::Less, b, a);
    case Op::GreaterEqual: return truth_range(Op::LessEqual, b, a);
    case Op::Equal: return truth(are_equal, !are_apart);
    case Op::NotEqual: return truth(are_apart, !are_equal);
    case Op::Cast: return truth_range(Op::NotEqual, a, {});
    case Op::Invert: return truth_range(Op::Equal, a, {});
    case Op::And: return {a.low & b.low, a.high & b.high};
    case Op::Or: return {a.low | b.low, a.high | b.high};
    default: return {0, 1};
  }
}

}  // namespace

Range range_of(DType dtype) {
  if (dtype == DType::Bool) {
    return {0, 1};
  }
  const Wide count = Wide{1} << (is_integer(dtype) ? 8 * size_of(dtype) : 100);
  return kind_of(dtype) == DTypeKind::Unsigned ? Range{0, count - 1}
                                               : Range{-count / 2, count / 2 - 1};
}

Range range_of(const Scalar& value) {
  if (is_inexact(value.dtype())) {
    return range_of(value.dtype());
  }
  const Wide number = value.dtype() == DType::UInt64
                          ? Wide{static_cast<std::uint64_t>(value.as_integer())}
                          : Wide{value.as_integer()};
  return {number, number};
}

Range unite(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

std::optional<Range> exact_range(Op op, const Range& a, const Range& b) {
  const auto when = [](bool holds, const auto& make) {
    return holds ? std::optional<Range>(make()) : std::nullopt;
  };
  const auto corners = [&](const auto& function) {
    return [&] { return over_corners(a, b, function); };
  };
  const bool is_count = b.is_within({0, 62});
  switch (op) {
    case Op::Cast: return a;
    case Op::Add: return Range{a.low + b.low, a.high + b.high};
    case Op::Subtract: return Range{a.low - b.high, a.high - b.low};
    case Op::Negate: return Range{-a.high, -a.low};
    case Op::Abs: return Range{std::max({a.low, -a.high, Wide{0}}), std::max(a.high, -a.low)};
    case Op::Multiply: return over_corners(a, b, [](Wide x, Wide y) { return x * y; });
    case Op::Min: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::ShiftLeft:
      return when(is_count, corners([](Wide x, Wide y) { return x * (Wide{1} << y); }));
    case Op::ShiftRight: return when(is_count, corners([](Wide x, Wide y) { return x >> y; }));
    case Op::FloorDivide:
      return when(b.low > 0, corners([](Wide x, Wide y) { return floor_divide(x, y); }));
    case Op::Modulo: return when(b.low > 0, [&] { return range_of_remainder(a, b); });
    case Op::And:
      return when(a.low >= 0 || b.low >= 0, [&] {
        return Range{0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high)};
      });
    case Op::Or:
    case Op::Xor: return when(a.low >= 0 && b.low >= 0, [&] { return Range{0, a.high + b.high}; });
    default: return std::nullopt;
  }
}

Range range_of(Op op, DType dtype, std::span<const Range> operands) {
  const Range whole = range_of(dtype);
  if (op == Op::Where) {
    return unite(operands[1], operands[2]);
  }
  const Range& a = operands.front();
  const Range& b = operands.back();
  if (dtype == DType::Bool && unite(a, b).is_within(range_of(DType::Int64))) {
    return truth_range(op, a, b);
  }
  if (!is_integer(dtype) || !unite(a, b).is_within(range_of(DType::Int64))) {
    return whole;
  }
  const std::optional<Range> exact = exact_range(op, a, b);
  return exact && exact->is_within(whole) ? *exact : whole;
}

}  // namespace fibril::lang
