#pragma once

#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "ir/ir.hpp"

namespace fibril::ir {

/// A value that changes: what a loop carries, or what leaves a branch.
class Variable {
 public:
  Variable() = default;
  explicit Variable(const Value& slot) : slot_(slot) {}

  [[nodiscard]] Type type() const { return slot_.type; }
  [[nodiscard]] Value get() const;
  void set(const Value& value) const;
  void add(const Value& amount) const;

 private:
  Value slot_;
};

/// Appends instructions to a function. Values hold on to their builder, so arithmetic on them
/// is written with operators.
class Builder {
 public:
  explicit Builder(std::vector<Type> parameters);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  /// The function, without the instructions whose results nothing uses.
  Function finish();

  Value emit(Instruction instruction);
  void emit_effect(Instruction instruction);

  Value parameter(int number);
  /// Emits `make` at the function's start, so that its value can be used anywhere.
  Value at_entry(FunctionRef<Value()> make);
  Variable variable(const Value& initial, std::string label = "");
  /// One that takes no register, and has any value until it is set.
  Variable variable_in_memory(Type type);
  Value ramp(Type type);
  Value call(std::string name, Type result, std::vector<Value> arguments);

  void when(const Value& condition, FunctionRef<void()> then);
  /// `branch`, with the code of `then` out of the way of the usual path.
  void rarely(
      const Value& condition, FunctionRef<void()> then, FunctionRef<void()> otherwise = [] {});
  void branch(const Value& condition, FunctionRef<void()> then, FunctionRef<void()> otherwise);
  void for_range(const Value& begin, const Value& end, std::int64_t step,
                 FunctionRef<void(Value)> body, std::string label = "");
  void loop(FunctionRef<void()> body, std::string label = "");
  void break_if(const Value& condition);
  void return_if(const Value& condition, const Value& status);

 private:
  Block build_block(FunctionRef<void()> body);

  Function function_;
  Block entry_;
  Block* current_ = &function_.body;
};

// A constant takes the other operand's element type, and a scalar is broadcast to its lanes.
// Operations on integer constants are folded.

Value binary(Opcode opcode, Value a, Value b);
Value unary(Opcode opcode, const Value& a);

inline Value operator+(const Value& a, const Value& b) {
  return binary(Opcode::Add, a, b);
}
inline Value operator-(const Value& a, const Value& b) {
  return binary(Opcode::Subtract, a, b);
}
inline Value operator*(const Value& a, const Value& b) {
  return binary(Opcode::Multiply, a, b);
}
inline Value operator/(const Value& a, const Value& b) {
  return binary(Opcode::Divide, a, b);
}
inline Value operator%(const Value& a, const Value& b) {
  return binary(Opcode::Remainder, a, b);
}
inline Value operator&(const Value& a, const Value& b) {
  return binary(Opcode::And, a, b);
}
inline Value operator|(const Value& a, const Value& b) {
  return binary(Opcode::Or, a, b);
}
inline Value operator^(const Value& a, const Value& b) {
  return binary(Opcode::Xor, a, b);
}
inline Value operator<<(const Value& a, const Value& b) {
  return binary(Opcode::ShiftLeft, a, b);
}
inline Value operator>>(const Value& a, const Value& b) {
  return binary(Opcode::ShiftRight, a, b);
}
inline Value operator<(const Value& a, const Value& b) {
  return binary(Opcode::Less, a, b);
}
inline Value operator<=(const Value& a, const Value& b) {
  return binary(Opcode::LessEqual, a, b);
}
inline Value operator>(const Value& a, const Value& b) {
  return b < a;
}
inline Value operator>=(const Value& a, const Value& b) {
  return b <= a;
}
inline Value operator!(const Value& a) {
  return a ^ true;
}
inline Value equal(const Value& a, const Value& b) {
  return binary(Opcode::Equal, a, b);
}
inline Value differ(const Value& a, const Value& b) {
  return binary(Opcode::NotEqual, a, b);
}
inline Value min(const Value& a, const Value& b) {
  return binary(Opcode::Min, a, b);
}
inline Value max(const Value& a, const Value& b) {
  return binary(Opcode::Max, a, b);
}

Value select(const Value& condition, Value chosen, Value otherwise);
Value multiply_add(Value a, Value b, Value addend);
/// One of the `Dot` operations, on vectors of one length.
Value dot_add(Opcode opcode, const Value& a, const Value& b, const Value& addend);
Value convert(const Value& value, DType element);
Value bitcast(const Value& value, Type type);
Value broadcast(const Value& value, int lanes);
Value compose(std::vector<Value> lanes);
Value shuffle(const Value& a, const Value& b, std::vector<int> lanes);
/// `count` lanes from `first` on. A scalar is the same in every lane.
Value extract(const Value& value, int first, int count = 1);

Value offset(const Value& pointer, const Value& index, std::size_t item_bytes);
Value load(const Value& pointer, Type type, const Value& mask = true);
Value load_input(const Value& pointer, Type type, const Value& mask = true);
void store(const Value& pointer, const Value& value, const Value& mask = true);
/// Other threads see the value only after `finish_streams`.
void stream(const Value& pointer, const Value& value);
void prefetch(const Value& pointer);
/// Calls a function of int64 and pointer arguments.
Value call_pointer(const Value& function, Type result, std::vector<Value> arguments);

/// An array of integers in memory, read and written as int64.
struct Array {
  Value pointer;
  DType element = DType::Int64;
  bool is_input = false;

  [[nodiscard]] Value address(const Value& index) const;
  [[nodiscard]] Value operator[](const Value& index) const;
  /// `count` neighbouring items, none negative, by scalar loads of 64 bits. Addresses are made from
  /// them one by one, which beats the processors' gather instructions.
  [[nodiscard]] std::vector<Value> read_each(const Value& first, int count) const;
  void set(const Value& index, const Value& value) const;
};

}  // namespace fibril::ir
