#include "scan/element.hpp"

#include <array>
#include <limits>

namespace fibril::scan {
namespace {

Value smallest_normal(DType element) {
  return Value(element == DType::Float32 ? Scalar(std::numeric_limits<float>::min())
                                         : Scalar(std::numeric_limits<double>::min()));
}

Value magnitude(const Number& number) {
  const Value real = unary(ir::Opcode::Abs, number.real);
  return is_complex(number.dtype) ? real + unary(ir::Opcode::Abs, number.imaginary) : real;
}

/// Keeps LLVM from merging shuffles into more and slower ones.
Element pinned(const Element& element) {
  const auto pin = [](const Value& part) {
    return is_float(part.type.element) && !part.is_constant() ? unary(ir::Opcode::Pin, part) : part;
  };
  return {map_parts(element.link, pin), map_parts(element.term, pin)};
}

Value all_lanes(const Value& truths) {
  const int lanes = truths.type.lanes;
  if (lanes == 1 || truths.is_constant()) {
    return extract(truths, 0);
  }
  std::vector<int> picks(std::max(lanes, 8));
  for (int lane = 0; lane < std::ssize(picks); ++lane) {
    picks[lane] = lane % lanes;
  }
  return equal(bitcast(shuffle(truths, truths, picks), {lanes <= 8 ? DType::Int8 : DType::Int16}),
               -1);
}

}  // namespace

Element pick_lanes(ir::Builder& builder, const Element& a, const Element& b,
                   const std::vector<int>& picks) {
  const auto pick = [&](const Value& left, const Value& right) {
    // An instruction needs a builder, which constants do not have.
    const bool needs_one =
        left.is_constant() && right.is_constant() && !left.constant.identical(right.constant);
    return shuffle(needs_one ? builder.variable(left).get() : left, right, picks);
  };
  const auto both = [&](const Number& left, const Number& right) -> Number {
    return {left.dtype, pick(left.real, right.real),
            is_complex(left.dtype) ? pick(left.imaginary, right.imaginary) : Value()};
  };
  return {both(a.link, b.link), both(a.term, b.term)};
}

Element Algebra::identity(int lanes) const {
  return {broadcast(ir::constant_number(Scalar(1).cast(link_type())), lanes),
          broadcast(ir::constant_number(identity_of(op, dtype)), lanes)};
}

Element Algebra::combine(ir::Builder& builder, const Element& first, const Element& second) const {
  if (rule == Rule::Linear) {
    return {apply(builder, Op::Multiply, dtype, std::array{first.link, second.link}),
            multiply_add(second.link, first.term, second.term)};
  }
  const Number joined = apply(builder, op, dtype, std::array{first.term, second.term});
  if (rule == Rule::Plain) {
    return {second.link, joined};
  }
  return {{DType::Bool, first.link.real & second.link.real},
          select(second.link.real, joined, second.term)};
}

std::vector<Element> Algebra::scan_lanes(ir::Builder& builder, std::span<Element> vectors) const {
  const int lanes = vectors[0].term.lanes();
  const auto pick = [&](const Element& a, const Element& b, FunctionRef<int(int)> source) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      picks[lane] = source(lane);
    }
    return pick_lanes(builder, a, b, picks);
  };
  // The upper half of each group gets the last lane of the lower, and the lower gets nothing.
  int half = 1;
  for (; 2 * half < lanes; half *= 2) {
    for (Element& element : vectors) {
      element = combine(
          builder,
          pick(element, identity(lanes),
               [&](int lane) { return (lane & half) != 0 ? (lane & -half) - 1 : lanes + lane; }),
          element);
    }
  }
  // Moves between the halves of a vector are slow, so one serves both the last stage and the total.
  const auto by_half = [&](const Element& lower, const Element& upper) {
    return pick(lower, upper, [&](int lane) { return lane < half ? lane : lanes + lane; });
  };
  std::vector<Element> totals;
  for (Element& element : vectors) {
    const Element own = pick(element, element, [&](int lane) { return lane | (half - 1); });
    const Element other = pinned(pick(own, pinned(own), [&](int lane) {
      return lane < half ? lane + half : lanes + lane - half;
    }));
    const bool commutes = rule == Rule::Plain && op == Op::Add;
    totals.push_back(commutes ? combine(builder, own, other)
                              : combine(builder, by_half(own, other), by_half(other, own)));
    element = combine(builder, by_half(identity(lanes), other), element);
  }
  return totals;
}

Value Algebra::is_trusted(const Element& grouped, const Number& state) const {
  if (!is_fragile()) {
    return true;
  }
  const Value size = magnitude(rule == Rule::Linear ? state : grouped.term);
  const Value is_finite = size < Value(Scalar(std::numeric_limits<double>::infinity()));
  return all_lanes(rule == Rule::Linear ? is_finite
                                        : is_finite & (size >= smallest_normal(size.type.element)));
}

Element Algebra::flushed(const Element& element) const {
  if (rule != Rule::Linear || !is_inexact(dtype)) {
    return element;
  }
  return {map_parts(element.link,
                    [](const Value& part) {
                      return select(
                          unary(ir::Opcode::Abs, part) < smallest_normal(part.type.element), 0,
                          part);
                    }),
          element.term};
}

}  // namespace fibril::scan
