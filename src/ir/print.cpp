#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "ir/ir.hpp"

namespace fibril::ir {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"parameter",
                                                         "add",
                                                         "subtract",
                                                         "multiply",
                                                         "divide",
                                                         "remainder",
                                                         "min",
                                                         "max",
                                                         "and",
                                                         "or",
                                                         "xor",
                                                         "shift_left",
                                                         "shift_right",
                                                         "equal",
                                                         "not_equal",
                                                         "less",
                                                         "less_equal",
                                                         "select",
                                                         "multiply_add",
                                                         "dot_int16",
                                                         "dot_bytes",
                                                         "dot_bfloat",
                                                         "scale",
                                                         "negate",
                                                         "abs",
                                                         "sqrt",
                                                         "floor",
                                                         "ceil",
                                                         "trailing_zeros",
                                                         "pin",
                                                         "convert",
                                                         "bitcast",
                                                         "broadcast",
                                                         "compose",
                                                         "shuffle",
                                                         "ramp",
                                                         "offset",
                                                         "load",
                                                         "load_input",
                                                         "store",
                                                         "stream",
                                                         "prefetch",
                                                         "call",
                                                         "call_pointer",
                                                         "declare",
                                                         "get",
                                                         "set",
                                                         "if",
                                                         "for",
                                                         "loop",
                                                         "break",
                                                         "return"});
static_assert(kNames.size() == static_cast<std::size_t>(Opcode::Return) + 1);

std::string print_type(Type type) {
  const std::string_view element = type.is_pointer ? "pointer" : name_of(type.element);
  return type.lanes == 1 ? std::string(element) : fmt::format("{}x{}", element, type.lanes);
}

std::string print_value(const Value& value) {
  if (!value.is_constant()) {
    return "%" + std::to_string(value.id);
  }
  const bool is_plain = value.type == kInt64 || value.type == kBool;
  return value.constant.to_string() + (is_plain ? "" : ":" + print_type(value.type));
}

void print_block(const Block& block, int depth, std::string& text);

void print_instruction(const Instruction& instruction, int depth, std::string& text) {
  const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
  text += indent;
  if (instruction.result >= 0) {
    text += fmt::format("%{}: {} = ", instruction.result, print_type(instruction.type));
  }
  text += kNames[static_cast<std::size_t>(instruction.opcode)];
  if (!instruction.operands.empty()) {
    text += " " + join(instruction.operands, ", ", print_value);
  }
  if (instruction.opcode == Opcode::Parameter || instruction.opcode == Opcode::Offset) {
    text += fmt::format(" [{}]", instruction.immediate);
  }
  if (instruction.opcode == Opcode::If && instruction.immediate != 0) {
    text += " [rare]";
  }
  if (!instruction.lanes.empty()) {
    text +=
        " [" + join(instruction.lanes, " ", [](int lane) { return std::to_string(lane); }) + "]";
  }
  text += instruction.name.empty() ? "\n" : "  ; " + instruction.name + "\n";
  for (const Block& block : instruction.blocks) {
    if (&block != instruction.blocks.data() && !block.empty()) {
      text += indent + "else\n";
    }
    print_block(block, depth + 1, text);
  }
}

void print_block(const Block& block, int depth, std::string& text) {
  for (const Instruction& instruction : block) {
    print_instruction(instruction, depth, text);
  }
}

}  // namespace

std::string print(const Function& function) {
  std::string text = "function(" + join(function.parameters, ", ", print_type) + ")\n";
  print_block(function.body, 1, text);
  return text;
}

}  // namespace fibril::ir
