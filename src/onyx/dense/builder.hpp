// Adds nodes to a graph, one for each distinct operation of a statement.

#pragma once

#include <map>
#include <memory>

#include "fibril/scalar.hpp"
#include "onyx/dense/graph.hpp"
#include "onyx/dense/word_range.hpp"

namespace fibril::onyx::dense {

/// A value of the language.
struct Value {
  DType dtype = DType::Int16;
  Operand operand;
  Range range;  ///< of an integer or a bool
  bool is_bit = false;
  std::optional<Scalar> known;
  /// Of a product, whose upper half a multiplier gives too.
  std::shared_ptr<const std::array<Value, 2>> factors;
  Tracking tracking;

  /// Whether the simulator knows all of it, from its word or from its shadow.
  [[nodiscard]] bool is_followed() const { return tracking.is_tracked || fits_words(range); }
  /// Its operand, read so as to give all of it.
  [[nodiscard]] Operand followed() const;
};

/// Whether a wide result of the two is tracked.
bool tracks(const Value& a, const Value& b);

/// Refuses a float that BFloat16 does not hold.
Value constant(const Scalar& value);

Value shifted(Value value, const Shift& shift);

class Builder {
 public:
  /// One evaluation of a statement. Operations are shared inside it alone: a product that two lanes
  /// shared would cost a long wire, and could be part of no multiply-add.
  struct Scope {
    std::string name;
    int number = 0;
  };

  Graph graph;
  Scope scope;
  int checks = 0;  ///< made by `whole` so far

  Operand add(Node node);
  Operand add(Basic basic, const Operand& a, const Operand& b = {}, bool is_signed = true);
  Operand add_read(Read read, std::string name);
  Operand add_rom(std::vector<Word> table, const Operand& address);

  /// For an operation that needs all of `value`. If it is tracked and may not fit a word, it is
  /// checked against those that suit `among`, and has their range.
  Value whole(Value value, const Range& among);
  Value whole(const Value& value) { return whole(value, value.range); }

  Value compare(Condition condition, const Value& a, const Value& b);
  /// Bit x + 2y of `table` is the result for the bools x and y.
  Value logic(unsigned table, const Value& x, const Value& y);
  Value choose(const Value& condition, const Value& chosen, const Value& otherwise);
  Value as_word(const Value& value);

 private:
  Operand as_bit(const Value& value);

  using Key = std::tuple<int, Node::Kind, std::optional<Basic>, Opcode, bool, Condition, int,
                         std::array<Operand, 6>, int>;
  std::map<Key, int> nodes_;
};

inline Operand word(int number) {
  return {.constant = static_cast<Word>(number)};
}

}  // namespace fibril::onyx::dense
