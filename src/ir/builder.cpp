#include "ir/builder.hpp"

#include <iterator>
#include <utility>

#include "ir/dead_code.hpp"

namespace fibril::ir {

Value Variable::get() const {
  return slot_.builder->emit({.opcode = Opcode::Get, .type = slot_.type, .operands = {slot_}});
}

void Variable::set(const Value& value) const {
  const Value typed = value.is_constant() ? convert(value, slot_.type.element) : value;
  slot_.builder->emit_effect(
      {.opcode = Opcode::Set, .operands = {slot_, broadcast(typed, slot_.type.lanes)}});
}

void Variable::add(const Value& amount) const {
  set(get() + convert(amount, slot_.type.element));
}

Builder::Builder(std::vector<Type> parameters) {
  function_.parameters = std::move(parameters);
}

Function Builder::finish() {
  function_.body.insert(function_.body.begin(), std::make_move_iterator(entry_.begin()),
                        std::make_move_iterator(entry_.end()));
  remove_dead_code(function_);
  return std::move(function_);
}

Value Builder::emit(Instruction instruction) {
  const Value result(this, function_.values++, instruction.type);
  instruction.result = result.id;
  current_->push_back(std::move(instruction));
  return result;
}

void Builder::emit_effect(Instruction instruction) {
  current_->push_back(std::move(instruction));
}

Value Builder::parameter(int number) {
  return at_entry([&] {
    return emit(
        {.opcode = Opcode::Parameter, .type = function_.parameters[number], .immediate = number});
  });
}

Value Builder::at_entry(FunctionRef<Value()> make) {
  Block* outer = std::exchange(current_, &entry_);
  const Value value = make();
  current_ = outer;
  return value;
}

Variable Builder::variable(const Value& initial, std::string label) {
  return Variable(emit({.opcode = Opcode::Declare,
                        .type = initial.type,
                        .operands = {initial},
                        .name = std::move(label)}));
}

Variable Builder::variable_in_memory(Type type) {
  return Variable(emit({.opcode = Opcode::Declare, .type = type}));
}

Value Builder::ramp(Type type) {
  return emit({.opcode = Opcode::Ramp, .type = type});
}

Value Builder::call(std::string name, Type result, std::vector<Value> arguments) {
  return emit({.opcode = Opcode::Call,
               .type = result,
               .operands = std::move(arguments),
               .name = std::move(name)});
}

Block Builder::build_block(FunctionRef<void()> body) {
  Block block;
  Block* outer = std::exchange(current_, &block);
  body();
  current_ = outer;
  return block;
}

void Builder::when(const Value& condition, FunctionRef<void()> then) {
  branch(condition, then, [] {});
}

void Builder::rarely(const Value& condition, FunctionRef<void()> then,
                     FunctionRef<void()> otherwise) {
  branch(condition, then, otherwise);
  if (!condition.is_constant()) {
    current_->back().immediate = 1;
  }
}

void Builder::branch(const Value& condition, FunctionRef<void()> then,
                     FunctionRef<void()> otherwise) {
  if (condition.is_constant()) {
    (condition.is_true() ? then : otherwise)();
    return;
  }
  Instruction choice{.opcode = Opcode::If, .operands = {condition}};
  choice.blocks.push_back(build_block(then));
  choice.blocks.push_back(build_block(otherwise));
  emit_effect(std::move(choice));
}

void Builder::for_range(const Value& begin, const Value& end, std::int64_t step,
                        FunctionRef<void(Value)> body, std::string label) {
  if (begin.is_constant() && end.is_constant() && (end - begin <= step).is_true()) {
    when(begin < end, [&] { body(begin); });
    return;
  }
  const Value counter(this, function_.values++, kInt64);
  Instruction loop{.opcode = Opcode::For,
                   .result = counter.id,
                   .operands = {begin, end, step},
                   .name = std::move(label)};
  loop.blocks.push_back(build_block([&] { body(counter); }));
  emit_effect(std::move(loop));
}

void Builder::loop(FunctionRef<void()> body, std::string label) {
  Instruction loop{.opcode = Opcode::Loop, .name = std::move(label)};
  loop.blocks.push_back(build_block(body));
  emit_effect(std::move(loop));
}

void Builder::break_if(const Value& condition) {
  when(condition, [&] { emit_effect({.opcode = Opcode::Break}); });
}

void Builder::return_if(const Value& condition, const Value& status) {
  when(condition, [&] { emit_effect({.opcode = Opcode::Return, .operands = {status}}); });
}

}  // namespace fibril::ir
