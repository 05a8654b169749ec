#include "cpu/stencil/graph.hpp"

#include <algorithm>
#include <utility>

#include "base/key.hpp"

namespace fibril::cpu::stencil {
namespace {

/// Each column of a window that slides takes a register.
constexpr std::int64_t kLongestSlide = 16;

Key key_of(const Node& node) {
  Key key;
  key << node.form << node.dtype << node.op << node.value << node.id << node.first << node.step
      << node.by_row << node.by_column << static_cast<std::int64_t>(node.range.high);
  for (const Ref& operand : node.operands) {
    key << operand.node << operand.at.row << operand.at.column;
  }
  return key;
}

/// Whether the low bits of the result depend on those of the operands alone.
bool is_modular(Op op) {
  return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negate ||
         op == Op::And || op == Op::Or || op == Op::Xor;
}

}  // namespace

std::optional<Scalar> Graph::constant(const Ref& plane) const {
  const Node& node = (*this)[plane];
  return node.form == Form::Literal ? std::optional(node.value) : std::nullopt;
}

Ref Graph::shift(const Ref& plane, const Offset& by) const {
  const Node& node = (*this)[plane];
  return {plane.node, plane.at + Offset{node.by_row ? by.row : 0, node.by_column ? by.column : 0}};
}

bool Graph::fits(const Ref& plane, DType dtype) const {
  return (*this)[plane].range.is_within(range_of(dtype));
}

bool Graph::is_call(const Ref& plane, Op op) const {
  return (*this)[plane].form == Form::Call && (*this)[plane].op == op;
}

Ref Graph::operand(const Ref& plane, int number) const {
  return shift((*this)[plane].operands[number], plane.at);
}

/// Offsets are counted from the first operand that varies.
Ref Graph::add(Node node) {
  Offset origin;
  for (const Ref& plane : node.operands) {
    const Node& source = (*this)[plane];
    if (source.by_row && !std::exchange(node.by_row, true)) {
      origin.row = plane.at.row;
    }
    if (source.by_column && !std::exchange(node.by_column, true)) {
      origin.column = plane.at.column;
    }
    node.height = std::max(node.height, source.height + 1);
  }
  for (Ref& plane : node.operands) {
    plane = shift(plane, {-origin.row, -origin.column});
  }
  const auto [found, is_new] = known_.emplace(key_of(node).bytes(), static_cast<int>(nodes.size()));
  if (is_new) {
    node.tensor = tensor;
    nodes.push_back(std::move(node));
  }
  return {found->second, origin};
}

Ref Graph::literal(const Scalar& value) {
  return add({.dtype = value.dtype(), .value = value, .range = range_of(value)});
}

std::optional<Ref> Graph::fold(Op op, DType dtype, const std::vector<Ref>& operands) {
  std::vector<Scalar> values;
  for (const Ref& plane : operands) {
    if (const std::optional<Scalar> value = constant(plane)) {
      values.push_back(*value);
    }
  }
  if (values.size() == operands.size()) {
    return literal(apply(op, dtype, values).value_or(Scalar(0).cast(dtype)));
  }
  if (!is_integer(dtype) || (op != Op::Add && op != Op::Multiply)) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    const std::optional<Scalar> value = constant(operands[side]);
    if (value && value->same_value(identity_of(op, dtype))) {
      return operands[1 - side];
    }
  }
  return std::nullopt;
}

std::optional<Ref> Graph::narrow(const Node& call) {
  const DType wide = (*this)[call.operands.back()].dtype;
  const int first = call.op == Op::Where ? 1 : 0;
  if (!is_integer(wide) || call.op == Op::Cast || call.op == Op::Power) {
    return std::nullopt;
  }
  for (const DType lane : {DType::Int16, DType::UInt16, DType::Int32}) {
    const bool operands_fit = std::all_of(call.operands.begin() + first, call.operands.end(),
                                          [&](const Ref& plane) { return fits(plane, lane); });
    if (size_of(lane) >= size_of(wide) || !call.range.is_within(range_of(lane)) ||
        !(operands_fit || is_modular(call.op))) {
      continue;
    }
    std::vector<Ref> operands = call.operands;
    for (Ref& plane : std::span(operands).subspan(first)) {
      plane = cast(plane, lane);
    }
    return cast(this->call(call.op, is_comparison(call.op) ? DType::Bool : lane, operands),
                call.dtype);
  }
  return std::nullopt;
}

Ref Graph::call(Op op, DType dtype, const std::vector<Ref>& operands) {
  if (op == Op::Cast) {
    return cast(operands[0], dtype);
  }
  if (const std::optional<Ref> folded = fold(op, dtype, operands)) {
    return *folded;
  }
  std::vector<Range> ranges;
  ranges.reserve(operands.size());
  for (const Ref& plane : operands) {
    ranges.push_back((*this)[plane].range);
  }
  const Node node{.form = Form::Call,
                  .dtype = dtype,
                  .op = op,
                  .operands = operands,
                  .range = range_of(op, dtype, ranges)};
  const std::optional<Ref> narrowed = narrow(node);
  return narrowed ? *narrowed : add(node);
}

Ref Graph::cast(const Ref& plane, DType dtype) {
  const DType own = (*this)[plane].dtype;
  if (own == dtype) {
    return plane;
  }
  if (const std::optional<Ref> folded = fold(Op::Cast, dtype, {plane})) {
    return *folded;
  }
  if (is_call(plane, Op::Cast) && is_integer(own)) {
    const Ref source = operand(plane, 0);
    const bool truncates = is_integer(dtype) && size_of(dtype) <= size_of(own);
    if (!is_inexact((*this)[source].dtype) && (truncates || fits(source, own))) {
      return cast(source, dtype);
    }
  }
  if (const std::optional<Ref> product = fixed_point_product(plane, dtype)) {
    return *product;
  }
  return add({.form = Form::Call,
              .dtype = dtype,
              .op = Op::Cast,
              .operands = {plane},
              .range = range_of(Op::Cast, dtype, std::span(&(*this)[plane].range, 1))});
}

/// 16 bits from the middle of a product of 16-bit values, without lanes of 32.
std::optional<Ref> Graph::fixed_point_product(const Ref& plane, DType dtype) {
  constexpr int kBits = 16;
  if (!is_integer(dtype) || size_of(dtype) != 2 || size_of((*this)[plane].dtype) < 4 ||
      !is_call(plane, Op::ShiftRight) || !is_call(operand(plane, 0), Op::Multiply)) {
    return std::nullopt;
  }
  const std::optional<Scalar> count = constant(operand(plane, 1));
  const Ref left = operand(operand(plane, 0), 0);
  const Ref right = operand(operand(plane, 0), 1);
  const DType lane =
      fits(left, DType::Int16) && fits(right, DType::Int16) ? DType::Int16 : DType::UInt16;
  if (!count || !range_of(*count).is_within({1, kBits}) || !fits(left, lane) ||
      !fits(right, lane)) {
    return std::nullopt;
  }
  const auto number = [&](std::int64_t value, DType type) {
    return literal(Scalar(value).cast(type));
  };
  const auto high = [&](const Ref& a, const Ref& b) {
    return add(
        {.form = Form::HighProduct, .dtype = lane, .operands = {a, b}, .range = range_of(lane)});
  };
  const std::int64_t rest = kBits - count->as_integer();
  const Ref a = cast(left, lane);
  const Ref b = cast(right, lane);
  for (const auto& [scaled, other] : {std::pair(b, a), std::pair(a, b)}) {
    const Range range = (*this)[scaled].range;
    if (Range{range.low * (1 << rest), range.high * (1 << rest)}.is_within(range_of(lane))) {
      return cast(high(other, call(Op::ShiftLeft, lane, {scaled, number(rest, lane)})), dtype);
    }
  }
  const DType bits = DType::UInt16;
  const Ref upper = call(Op::ShiftLeft, bits, {cast(high(a, b), bits), number(rest, bits)});
  const Ref lower =
      call(Op::ShiftRight, bits,
           {cast(call(Op::Multiply, lane, {a, b}), bits), number(kBits - rest, bits)});
  return cast(call(Op::Or, bits, {upper, lower}), dtype);
}

Ref Graph::sum_by_weight(DType dtype, const std::vector<Term>& terms) {
  // By the weight's magnitude: the planes, each with whether it is subtracted.
  std::map<__int128, std::vector<std::pair<bool, Ref>>> groups;
  for (const auto& [weight, plane] : terms) {
    if (const __int128 value = range_of(weight).low; value != 0) {
      groups[value < 0 ? -value : value].emplace_back(value < 0, plane);
    }
  }
  const Ref zero = literal(Scalar(0).cast(dtype));
  Ref total = zero;
  for (auto& [magnitude, members] : groups) {
    std::ranges::sort(members);
    const bool is_negative = members.front().first;
    Ref group = zero;
    for (const auto& [is_subtracted, plane] : members) {
      group = call(is_subtracted == is_negative ? Op::Add : Op::Subtract, dtype, {group, plane});
    }
    const Ref weight = literal(Scalar(static_cast<std::int64_t>(magnitude)).cast(dtype));
    total = call(is_negative ? Op::Subtract : Op::Add, dtype,
                 {total, call(Op::Multiply, dtype, {group, weight})});
  }
  return total;
}

Ref Graph::slide(const Ref& plane, std::int64_t columns, std::int64_t reach) {
  const DType dtype = (*this)[plane].dtype;
  if (!(*this)[plane].by_column) {
    return plane;
  }
  if (is_call(plane, Op::Cast) && size_of((*this)[operand(plane, 0)].dtype) < size_of(dtype)) {
    return cast(slide(operand(plane, 0), columns, reach), dtype);
  }
  return add({.form = Form::Slide,
              .dtype = dtype,
              .first = columns,
              .step = reach,
              .operands = {plane},
              .range = (*this)[plane].range});
}

Ref Graph::sum(DType dtype, const std::vector<Term>& terms) {
  std::map<std::int64_t, std::vector<Term>> columns;
  for (const Term& term : terms) {
    columns[term.plane.at.column].push_back(term);
  }
  const std::int64_t left = terms.empty() ? 0 : columns.begin()->first;
  const std::int64_t reach = terms.empty() ? 0 : columns.rbegin()->first - left;
  if (reach == 0 || reach > kLongestSlide || columns.size() == terms.size()) {
    return sum_by_weight(dtype, terms);
  }
  Ref total = literal(Scalar(0).cast(dtype));
  for (const auto& [column, own] : columns) {
    const Ref at_left = shift(sum_by_weight(dtype, own), {0, left - column});
    total = call(Op::Add, dtype, {total, slide(at_left, column - left, reach)});
  }
  return total;
}

}  // namespace fibril::cpu::stencil
