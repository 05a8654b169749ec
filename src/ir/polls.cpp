#include "ir/polls.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "ir/builder.hpp"

namespace fibril::ir {
namespace {

/// Instructions between polls: about a millisecond.
constexpr std::int64_t kFuel = 1 << 22;
/// The turns that a short `Loop` is charged for.
constexpr std::int64_t kOpenLoopTurns = 1024;

/// What a value depends on. Each kind includes those before it.
enum class Source : std::uint8_t { Arguments, Counters, Data };

std::int64_t count_instructions(const Block& block) {
  std::int64_t count = std::ssize(block);
  for (const Instruction& instruction : block) {
    for (const Block& inner : instruction.blocks) {
      count += count_instructions(inner);
    }
  }
  return count;
}

bool has_loops(const Block& block) {
  return std::ranges::any_of(block, [](const Instruction& instruction) {
    return instruction.opcode == Opcode::For || instruction.opcode == Opcode::Loop ||
           std::ranges::any_of(instruction.blocks, has_loops);
  });
}

/// Copies a function, and adds to its loops.
class Poller {
 public:
  Poller(const Function& function, OpenLoops open_loops)
      : builder_(function.parameters),
        open_loops_(open_loops),
        fuel_(builder_.variable(kFuel, "instructions until a poll")),
        copies_(function.values),
        sources_(function.values) {
    copy_block(function.body);
  }

  Function finish() { return builder_.finish(); }

 private:
  [[nodiscard]] Value copy_of(const Value& value) const {
    return value.is_constant() ? value : copies_[value.id];
  }

  [[nodiscard]] Source source_of_operands(const Instruction& instruction) const {
    Source source = Source::Arguments;
    for (const Value& operand : instruction.operands) {
      source = operand.is_constant() ? source : std::max(source, sources_[operand.id]);
    }
    return source;
  }

  void charge(const Value& instructions) { fuel_.set(fuel_.get() - instructions); }

  void charge_and_poll(const Value& instructions) {
    charge(instructions);
    builder_.rarely(fuel_.get() < 0, [&] {
      const Value stops = builder_.emit(
          {.opcode = Opcode::CallPointer, .type = kInt64, .name = std::string(kPollName)});
      builder_.return_if(differ(stops, 0), kInterrupted);
      fuel_.set(kFuel);
    });
  }

  void copy_block(const Block& block) {
    for (const Instruction& instruction : block) {
      if (instruction.opcode == Opcode::For) {
        copy_for(instruction);
      } else if (instruction.opcode == Opcode::Loop) {
        copy_loop(instruction);
      } else if (instruction.opcode == Opcode::If) {
        const auto choose = instruction.immediate != 0 ? &Builder::rarely : &Builder::branch;
        (builder_.*choose)(
            copy_of(instruction.operands[0]), [&] { copy_block(instruction.blocks[0]); },
            [&] { copy_block(instruction.blocks[1]); });
      } else {
        copy_step(instruction);
      }
    }
  }

  void copy_step(const Instruction& step) {
    Instruction copy = step;
    for (Value& operand : copy.operands) {
      operand = copy_of(operand);
    }
    if (step.result < 0) {
      builder_.emit_effect(std::move(copy));
      return;
    }
    const Source source = source_of_operands(step);
    const bool loads = step.opcode == Opcode::Load || step.opcode == Opcode::LoadInput;
    const bool is_data = step.opcode == Opcode::Get || (loads && source != Source::Arguments);
    sources_[step.result] = is_data ? Source::Data : source;
    copies_[step.result] = builder_.emit(std::move(copy));
  }

  void copy_body(const Instruction& loop, bool polls) {
    if (polls) {
      charge_and_poll(count_instructions(loop.blocks[0]));
    }
    ++depth_;
    copy_block(loop.blocks[0]);
    --depth_;
  }

  void copy_loop(const Instruction& loop) {
    const bool polls = depth_ == 0 || open_loops_ == OpenLoops::Long || has_loops(loop.blocks[0]);
    if (!polls) {
      charge(kOpenLoopTurns * count_instructions(loop.blocks[0]));
    }
    builder_.loop([&] { copy_body(loop, polls); }, loop.name);
  }

  void copy_range(const Instruction& loop, const Value& begin, const Value& end, bool polls) {
    const auto body = [&](const Value& counter) {
      copies_[loop.result] = counter;
      sources_[loop.result] = Source::Counters;
      copy_body(loop, polls);
    };
    builder_.for_range(begin, end, loop.operands[2].constant.as_integer(), body, loop.name);
  }

  /// An inner loop whose bounds come from the data runs over a fiber. Most of those are too short
  /// to pay for strips, and none is longer than memory.
  void copy_for(const Instruction& loop) {
    const Value begin = copy_of(loop.operands[0]);
    const Value end = copy_of(loop.operands[1]);
    if (has_loops(loop.blocks[0])) {
      copy_range(loop, begin, end, true);
      return;
    }
    const std::int64_t step = loop.operands[2].constant.as_integer();
    const std::int64_t size = count_instructions(loop.blocks[0]);
    const std::int64_t strip = ceil_divide(kFuel, size) * step;
    const bool is_short = (end - begin <= strip).is_true();
    if (is_short || (depth_ > 0 && source_of_operands(loop) == Source::Data)) {
      charge(max(end - begin, 0) * ceil_divide(size, step));
      copy_range(loop, begin, end, false);
      return;
    }
    const auto copy_strip = [&](const Value& first) {
      const Value length = min(end - first, strip);
      charge_and_poll(length * ceil_divide(size, step));
      copy_range(loop, first, first + length, false);
    };
    builder_.for_range(begin, end, strip, copy_strip, "strips between polls");
  }

  Builder builder_;
  OpenLoops open_loops_;
  Variable fuel_;
  std::vector<Value> copies_;    // by the original's number
  std::vector<Source> sources_;  // likewise
  int depth_ = 0;                // of loops
};

}  // namespace

Function with_polls(const Function& function, OpenLoops open_loops) {
  return Poller(function, open_loops).finish();
}

}  // namespace fibril::ir
