#include "onyx/dense/builder.hpp"

#include <algorithm>

#include "onyx/flow/words.hpp"

namespace fibril::onyx::dense {
namespace {

Value bit(const Operand& operand) {
  return {DType::Bool, operand, {0, 1}, true};
}

}  // namespace

Operand Value::followed() const {
  Operand read = operand;
  if (fits_words(range)) {
    read.reading.view = Reading::of_word(range.is_within(kSignedWords)).view;
  }
  return read;
}

bool tracks(const Value& a, const Value& b) {
  return (a.tracking.is_tracked || b.tracking.is_tracked) && a.is_followed() && b.is_followed();
}

Value constant(const Scalar& value) {
  const Word bits = is_inexact(value.dtype()) ? word_of_number(value, word_type(value.dtype()))
                                              : value.as_integer();
  return {value.dtype(), word(bits), range_of(value), false, value};
}

Value shifted(Value value, const Shift& shift) {
  value.operand = shifted(value.operand, shift);
  if (value.factors) {
    const auto& [a, b] = *value.factors;
    value.factors =
        std::make_shared<std::array<Value, 2>>(std::array{shifted(a, shift), shifted(b, shift)});
  }
  return value;
}

Operand Builder::add(Node node) {
  const Instruction& instruction = node.instruction;
  const auto [place, is_new] = nodes_.try_emplace(
      {scope.number, node.kind, node.basic, instruction.opcode, instruction.is_signed,
       instruction.condition, instruction.lut, node.operands, node.source},
      static_cast<int>(graph.nodes.size()));
  if (is_new) {
    node.name = node.name.empty() ? scope.name : node.name;
    graph.nodes.push_back(std::move(node));
  }
  return {place->second};
}

Operand Builder::add(Basic basic, const Operand& a, const Operand& b, bool is_signed) {
  return add({.basic = basic, .instruction = {.is_signed = is_signed}, .operands = {a, b}});
}

Operand Builder::add_read(Read read, std::string name) {
  graph.reads.push_back(std::move(read));
  return add({.kind = Node::Kind::Read,
              .source = static_cast<int>(graph.reads.size()) - 1,
              .name = std::move(name)});
}

Operand Builder::add_rom(std::vector<Word> table, const Operand& address) {
  const auto source = std::ranges::find(graph.tables, table) - graph.tables.begin();
  if (source == std::ssize(graph.tables)) {
    graph.tables.push_back(std::move(table));
  }
  return add({.kind = Node::Kind::Rom, .operands = {address}, .source = static_cast<int>(source)});
}

Value Builder::whole(Value value, const Range& among) {
  if (value.tracking.is_tracked && !fits_words(value.range)) {
    const Range words = words_for(among);
    const Range both{std::max(value.range.low, words.low), std::min(value.range.high, words.high)};
    value.range = both.low <= both.high ? both : words;
    value.operand.reading = value.operand.reading.checked(words.low < 0);
    ++checks;
  }
  return value;
}

Value Builder::compare(Condition condition, const Value& a, const Value& b) {
  const bool is_signed = sign_for(unite(a.range, b.range), "what is compared");
  return bit(add({.instruction = {Opcode::Sbc, is_signed, condition},
                  .operands = {as_word(a).operand, as_word(b).operand, word(0), word(1)}}));
}

Operand Builder::as_bit(const Value& value) {
  const bool is_ready = value.is_bit || value.known;
  return (is_ready ? value : compare(Condition::NotEqual, whole(value), constant(0))).operand;
}

Value Builder::logic(unsigned table, const Value& x, const Value& y) {
  Node node{.instruction = {.lut = static_cast<std::uint8_t>(table)}};
  node.operands[kFirstBit] = as_bit(x);
  node.operands[kFirstBit + 1] = as_bit(y);
  return bit(add(std::move(node)));
}

Value Builder::choose(const Value& condition, const Value& chosen, const Value& otherwise) {
  const bool is_tracked = tracks(chosen, otherwise);
  const auto operand = [&](const Value& value) {
    return is_tracked ? value.followed() : as_word(value).operand;
  };
  const Operand choice =
      add({.instruction = {Opcode::Mux},
           .operands = {operand(chosen), operand(otherwise), word(0), as_bit(condition)}});
  return {.dtype = chosen.dtype,
          .operand = choice,
          .range = unite(chosen.range, otherwise.range),
          .tracking = {is_tracked}};
}

Value Builder::as_word(const Value& value) {
  Value as_word = value.is_bit ? choose(value, constant(true), constant(false)) : value;
  as_word.tracking = value.tracking;
  return as_word;
}

}  // namespace fibril::onyx::dense
