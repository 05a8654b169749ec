#include "ir/dead_code.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace fibril::ir {
namespace {

class Liveness {
 public:
  explicit Liveness(Function& function) : live_(function.values), numbers_(function.values) {
    while (std::exchange(changed_, false)) {
      mark(function.body, false);
    }
    sweep(function.body, false);
    function.values = next_number_;
  }

 private:
  /// A `Break` matters only in a loop that does.
  [[nodiscard]] bool is_needed(const Instruction& instruction, bool loop_is_needed) const {
    switch (instruction.opcode) {
      case Opcode::Store:
      case Opcode::Stream:
      case Opcode::Prefetch:
      case Opcode::CallPointer:
      case Opcode::Return: return true;
      case Opcode::Set: return live_[instruction.operands[0].id];
      case Opcode::Break: return loop_is_needed;
      case Opcode::Loop: return has_needed(instruction.blocks[0], false);
      case Opcode::If:
      case Opcode::For:
        return std::ranges::any_of(instruction.blocks, [&](const Block& block) {
          return has_needed(block, loop_is_needed);
        });
      default: return live_[instruction.result];
    }
  }

  [[nodiscard]] bool has_needed(const Block& block, bool loop_is_needed) const {
    return std::any_of(block.rbegin(), block.rend(), [&](const Instruction& instruction) {
      return is_needed(instruction, loop_is_needed);
    });
  }

  void mark(const Block& block, bool loop_is_needed) {
    for (const Instruction& instruction : std::views::reverse(block)) {
      if (!is_needed(instruction, loop_is_needed)) {
        continue;
      }
      for (const Block& inner : instruction.blocks) {
        mark(inner, loop_is_needed || instruction.opcode == Opcode::Loop);
      }
      for (const Value& operand : instruction.operands) {
        if (!operand.is_constant() && !live_[operand.id]) {
          live_[operand.id] = true;
          changed_ = true;
        }
      }
    }
  }

  void sweep(Block& block, bool loop_is_needed) {
    std::erase_if(block, [&](const Instruction& at) { return !is_needed(at, loop_is_needed); });
    for (Instruction& instruction : block) {
      for (Value& operand : instruction.operands) {
        operand.builder = nullptr;
        operand.id = operand.is_constant() ? operand.id : numbers_[operand.id];
      }
      if (instruction.result >= 0) {
        instruction.result = numbers_[instruction.result] = next_number_++;
      }
      for (Block& inner : instruction.blocks) {
        sweep(inner, loop_is_needed || instruction.opcode == Opcode::Loop);
      }
    }
  }

  std::vector<bool> live_;
  std::vector<int> numbers_;
  int next_number_ = 0;
  bool changed_ = true;
};

}  // namespace

void remove_dead_code(Function& function) {
  const Liveness done(function);
}

}  // namespace fibril::ir
