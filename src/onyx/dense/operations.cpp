#include "onyx/dense/operations.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "onyx/dense/integers.hpp"
#include "onyx/flow/arithmetic.hpp"
#include "onyx/flow/words.hpp"

namespace fibril::onyx::dense {
namespace {

/// The largest BFloat16 that F2INT takes.
constexpr double kLargestWhole = 32640;

/// Floats take the sequences of the sparse half, whose cells become nodes here.
class Floats {
 public:
  explicit Floats(Builder& builder) : builder_(builder) {}

  Value apply(Op op, DType result, std::span<const Value> operands) {
    std::vector<Signal> signals;
    signals.reserve(operands.size());
    for (const Value& operand : operands) {
      signals.push_back(signal_of(builder_.whole(builder_.as_word(operand))));
    }
    const Signal signal = Arithmetic(cells_).apply("", op, result, signals);
    while (std::ssize(nodes_) < cells_.size()) {
      nodes_.push_back(node_of(static_cast<int>(nodes_.size())));
    }
    const Operand operand = signal.word ? nodes_[signal.word->cell] : word(signal.constant);
    return {result, operand, range_of(result), signal.bit.has_value()};
  }

 private:
  Signal signal_of(const Value& value) {
    DType dtype = value.dtype;
    if (!is_float(dtype)) {
      dtype = sign_for(value.range, "what becomes a float") ? DType::Int16 : DType::UInt16;
    }
    if (value.known) {
      return {dtype, std::nullopt, value.operand.constant};
    }
    nodes_.push_back(value.operand);
    return {dtype, cells_.add("", {})};
  }

  Operand node_of(int cell) {
    const Core& core = cells_.cell(cell).core;
    const NetlistBuilder::Inputs& inputs = cells_.inputs(cell);
    if (core.mode == Mode::Rom) {
      return builder_.add_rom(core.rom, inputs[0] ? nodes_[inputs[0]->cell] : word(0));
    }
    Node node{.instruction = core.instruction};
    for (int port = 0; port < std::ssize(inputs); ++port) {
      // A multiplexer's third word is there only to give a stream of tokens its shape.
      const bool is_used = inputs[port] && (core.instruction.opcode != Opcode::Mux || port != 2);
      node.operands[port] =
          is_used ? nodes_[inputs[port]->cell] : word(core.instruction.constants[port]);
    }
    return builder_.add(std::move(node));
  }

  Builder& builder_;
  NetlistBuilder cells_;
  std::vector<Operand> nodes_;  ///< by cell
};

/// A float saturates in an integer, and F2INT would wrap.
Value truncate(Builder& builder, const Value& value, DType result) {
  const Range range = range_of(result);
  const auto high = static_cast<double>(range.high);
  if (!range.is_within(kSignedWords)) {
    fail(ErrorKind::Value, "a PE converts floats only to int16 and bytes, not to {}",
         name_of(result));
  }
  const auto beside = [&](Op op, DType dtype, const Value& operand, double bound) {
    return apply(builder, op, dtype,
                 std::array{operand, constant(Scalar(bound).cast(value.dtype))});
  };
  const Value held = beside(Op::Max, value.dtype, value, static_cast<double>(range.low));
  const Value whole{
      result, builder.add({.instruction = {Opcode::F2Int}, .operands = {held.operand}}), range};
  return builder.choose(beside(Op::Greater, DType::Bool, held, std::min(high, kLargestWhole)),
                        constant(Scalar(high).cast(result)), whole);
}

Value fold(Op op, DType result, std::span<const Value> operands) {
  const std::optional<Scalar> value =
      fibril::apply(op, result, std::array{*operands.front().known, *operands.back().known});
  if (!value) {
    fail(ErrorKind::Value, "{} {} {} has no value", operands.front().known->to_string(),
         info_of(op).spelling, operands.back().known->to_string());
  }
  return constant(*value);
}

/// The entries of `table` whose subscripts lie in those ranges, in order.
void gather(const Tensor& table, std::span<const Value> subscripts, Shape& place,
            std::vector<Value>& entries) {
  if (place.size() == subscripts.size()) {
    entries.push_back(constant(table.at(place)));
    return;
  }
  const Value& subscript = subscripts[place.size()];
  const auto first = static_cast<std::int64_t>(subscript.known ? subscript.range.low : 0);
  for (place.push_back(first); place.back() <= subscript.range.high; ++place.back()) {
    gather(table, subscripts, place, entries);
  }
  place.pop_back();
}

Operand address_of(Builder& builder, std::span<const Value> subscripts) {
  std::optional<Operand> address;
  for (const Value& subscript : subscripts) {
    if (!subscript.known) {
      const Operand count = word(static_cast<int>(subscript.range.high) + 1);
      address = address ? builder.add(Basic::Add, builder.add(Basic::Mul, *address, count),
                                      subscript.operand)
                        : subscript.operand;
    }
  }
  return *address;
}

Value operate(Builder& builder, Op op, DType result, std::span<const Value> operands) {
  const Value& first = operands.front();
  if (op == Op::Where) {
    return first.known ? operands[first.known->is_zero() ? 2 : 1]
                       : builder.choose(first, operands[1], operands[2]);
  }
  if (first.known && operands.back().known) {
    return fold(op, result, operands);
  }
  if (is_inexact(first.dtype) && op == Op::Cast && is_integer(result)) {
    return truncate(builder, first, result);
  }
  if (is_inexact(first.dtype) || is_inexact(result)) {
    return Floats(builder).apply(op, result, operands);
  }
  return apply_to_integers(builder, op, result, first, operands.back());
}

}  // namespace

Value look_up(Builder& builder, const Tensor& table, const Scalar& fill,
              std::span<const Value> subscripts, std::span<const lang::Fit> fits) {
  for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
    const Range& range = subscripts[axis].range;
    const std::int64_t size = table.shape()[axis];
    if (range.is_within(Range{0, size - 1})) {
      continue;
    }
    if (subscripts[axis].known && fits[axis] != lang::Fit::Lookup) {
      return constant(fill);
    }
    throw TooWide(ErrorKind::Value,
                  fmt::format("a subscript may be anything from {} to {}, and its table "
                              "has {} entries; a ROM cannot report that, so clamp it",
                              range.low, range.high, size));
  }
  std::vector<Value> entries;
  Shape place;
  gather(table, subscripts, place, entries);
  const bool is_checked = std::ranges::any_of(
      subscripts, [](const Value& subscript) { return subscript.tracking.is_checked; });
  if (entries.size() == 1 && !is_checked) {
    return entries[0];
  }
  std::vector<Word> words;
  Range range = entries[0].range;
  for (const Value& entry : entries) {
    words.push_back(entry.operand.constant);
    range = unite(range, entry.range);
  }
  return {.dtype = table.dtype(),
          .operand = builder.add_rom(std::move(words), address_of(builder, subscripts)),
          .range = range,
          .tracking = {.is_checked = is_checked}};
}

Value add_to_total(Builder& builder, Op op, const Operand& total, const Value& part,
                   double passes) {
  const DType dtype = part.dtype;
  if (is_inexact(dtype)) {
    builder.graph.identity = constant(identity_of(op, dtype)).operand.constant;
    return apply(builder, op, dtype, std::array{Value{dtype, total}, part});
  }
  if (op == Op::Min || op == Op::Max) {
    const Value all = builder.whole(part);
    const bool is_signed = sign_for(all.range, "an operand of min or max");
    builder.graph.identity =
        constant(identity_of(op, is_signed ? DType::Int16 : DType::UInt16)).operand.constant;
    const Basic basic = op == Op::Min ? Basic::Min : Basic::Max;
    return {.dtype = dtype,
            .operand = builder.add(basic, total, all.operand, is_signed),
            .range = all.range,
            .tracking = {part.tracking.is_tracked,
                         part.tracking.is_checked || !fits_words(part.range)}};
  }
  // On bools, `all` is a product and `any` an or.
  const bool is_sum = op == Op::Add;
  const Basic basic = is_sum ? Basic::Add : (op == Op::Or ? Basic::Or : Basic::Mul);
  builder.graph.identity = basic == Basic::Mul ? 1 : 0;
  const auto count = static_cast<std::int64_t>(std::min(passes, 0x1p62));
  const Range sum = *lang::exact_range(Op::Multiply, unite(part.range, {}), {count, count});
  return {.dtype = dtype,
          .operand = builder.add(basic, total, is_wide(dtype) ? part.followed() : part.operand),
          .range = is_sum && is_inside(sum, dtype) ? sum : range_of(dtype),
          .tracking = part.tracking};
}

Value apply(Builder& builder, Op op, DType result, std::span<const Value> operands) {
  const int checks = builder.checks;
  Value value = operate(builder, op, result, operands);
  bool is_tracked = false;
  value.tracking.is_checked = builder.checks > checks;
  for (const Value& operand : operands) {
    is_tracked |= operand.tracking.is_tracked;
    value.tracking.is_checked |= operand.tracking.is_checked && !value.known;
  }
  value.tracking.is_tracked =
      is_wide(result) && (fits_words(value.range) ? is_tracked : value.tracking.is_tracked);
  return value;
}

}  // namespace fibril::onyx::dense
