// The cores of the chip simulator, each by itself.

#include "onyx/machine/cores.hpp"

#include <gtest/gtest.h>

#include "support/refusals.hpp"
#include "support/streams.hpp"

namespace fibril::onyx {
namespace {

using fibril::testing::refuses;
using sam::testing::run;
using sam::testing::Streams;

class Cores : public ::testing::Test {
 protected:
  /// An input is connected if it has tokens.
  Streams run_alu(const Instruction& instruction, const Streams& inputs) {
    Node node{.core = Core{.instruction = instruction}};
    for (std::size_t port = 0; port < inputs.size(); ++port) {
      node.inputs[port] = inputs[port].empty() ? std::nullopt : std::optional(Wire());
    }
    return run(make_alu(context, node), inputs);
  }

  static Instruction binary(Opcode opcode) {
    return {.opcode = opcode, .sources = {Source::Bypass, Source::Bypass}};
  }

  Chip chip;
  sam::Schedule clock{0};
  Activity counts;
  Context context{chip, clock, counts};
};

TEST_F(Cores, AnEmptyValueIsZeroAndCancelsAProduct) {
  const Streams inputs{"2 N N 0 S0 D", "3 4 N N S0 D"};
  EXPECT_EQ(run_alu(binary(Opcode::Adc), inputs)[0], "5 4 N 0 S0 D");
  EXPECT_EQ(run_alu(binary(Opcode::Mult0), inputs)[0], "6 N N N S0 D");
  EXPECT_EQ(counts.operations[static_cast<int>(Opcode::Mult0)], 4);
  const Instruction add_seven{.sources = {Source::Bypass}, .constants = {0, 7}};
  EXPECT_EQ(run_alu(add_seven, {"1 N D"})[0], "8 7 D");
}

TEST_F(Cores, BitsMoveInStepWithWords) {
  Instruction less = binary(Opcode::Sbc);
  less.condition = Condition::Less;
  less.constants[3] = 1;
  const std::string bits = run_alu(less, {"1 5 S0 D", "2 2 S0 D"})[1];
  EXPECT_EQ(bits, "1 0 0 0");
  Instruction choose = binary(Opcode::Mux);
  choose.sources[3] = Source::Bypass;
  EXPECT_EQ(run_alu(choose, {"1 5 S0 D", "2 2 S0 D", "", bits})[0], "1 2 S0 D");
}

TEST_F(Cores, ADelayedOperandIsTheItemBefore) {
  EXPECT_EQ(
      run_alu({.sources = {Source::Bypass, Source::Delayed}}, {"1 2 S0 4 D", "1 2 S0 4 D"})[0],
      "1 3 S0 6 D");
}

TEST_F(Cores, AnAluRefusesStreamsOutOfStepAndMissingOperands) {
  const auto refuses_inputs = [&](std::string_view words, const Streams& inputs) {
    return refuses(ErrorKind::Value, words, [&] { run_alu(binary(Opcode::Adc), inputs); });
  };
  EXPECT_TRUE(refuses_inputs("a and b are out of step", {"1 S0", "1 2"}));
  EXPECT_TRUE(refuses_inputs("a and b are out of step", {"1 2", "1 S0"}));
  EXPECT_TRUE(refuses_inputs("a and b are out of step", {"S1", "S0"}));
  EXPECT_TRUE(refuses_inputs("operand b is neither", {"1"}));
}

TEST_F(Cores, AReducerAddsWithItsInstruction) {
  const auto reducer = [&](Opcode opcode) {
    return sam::make_scalar_reducer(
        make_adder(context, {.core = Core{.instruction = binary(opcode)}}));
  };
  context.checks.readings[{}] = {{}, Reading::of_word(true)};
  EXPECT_EQ(run(reducer(Opcode::Adc), {"30000 30000 S0 65535 3 S1 D"})[0], "60000 2 S0 D");
  // 1 + 2 in BFloat16.
  const std::string sums = run(reducer(Opcode::FloatAdd), {"16256 16384 S0 D"})[0];
  EXPECT_EQ(static_cast<Word>(std::stoll(sums)), 16448);
}

TEST_F(Cores, ValuesPassAnEmptyReferenceAndARomReadsItAsZero) {
  EXPECT_EQ(run(make_value_reader(context), {"2 N 0 S0 D", "3 7 8 9"})[0], "9 N 7 S0 D");
  const BlockPointer rom = make_rom(context, {7, 8, 9});
  rom->reset();
  EXPECT_EQ(run(rom, {"2 N S0 D"})[0], "9 7 S0 D");
  EXPECT_TRUE(refuses(ErrorKind::Value, "word -9 of its values",
                      [&] { run(make_value_reader(context), {"-9", "1 7"}); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "word 3 of its entries", [&] { run(rom, {"3"}); }));
}

TEST_F(Cores, AScannerTellsEmptyFibersFromMissingOnes) {
  const std::string level = "4 0 1 1 3 3 4 2 7";
  EXPECT_EQ(run(make_level_scanner(context), {"0 1 2 S0 D", level}),
            (Streams{"4 S0 S0 2 7 S1 D", "0 S0 S0 1 2 S1 D"}));
  EXPECT_EQ(run(make_level_scanner(context), {"0 S0 S0 2 S1 D", level})[0], "4 S1 S1/1 2 7 S2 D");
  EXPECT_EQ(run(make_level_scanner(context), {"0 N 2 S0 D", level})[0], "4 S0 S0 2 7 S1 D");
}

TEST_F(Cores, AScannerSkipsOnlyInTheFiberOfItsHint) {
  const std::string level = "2 0 6 6 0 1 2 3 4 5";
  EXPECT_EQ(run(make_level_scanner(context), {"0 0 S0 D", level, "3 S0 5"})[0],
            "0 1 2 3 4 5 S0 5 S1 D");
  EXPECT_EQ(run(make_level_scanner(context), {"0 0 S0 D", level, "N"})[0], "S0 0 1 2 3 4 5 S1 D");
}

TEST_F(Cores, AScannerHasOnePort) {
  const auto cycles_with_lines_of = [&](int words) {
    chip.mem.line_words = words;
    const BlockPointer scanner = make_level_scanner(context);
    run(scanner, {"", "2 0 2 2 5 6"});
    for (int fiber = 0; fiber < 100; ++fiber) {
      scanner->in[0].push({0});
    }
    int cycles = 0;
    while (scanner->step() == Step::Busy) {
      ++cycles;
    }
    return cycles;
  };
  // A fiber is two coordinates and a stop. With lines of one word, it is four reads.
  EXPECT_EQ(cycles_with_lines_of(4), 301);
  EXPECT_GE(cycles_with_lines_of(1), 400);
}

TEST_F(Cores, AWriterSendsItsBlocksOnceItsStreamIsDone) {
  const BlockPointer writer = make_writer(context, true);
  writer->reset();
  EXPECT_EQ(run(writer, {"1 S0 S1 S1/1 3 S2"})[0], "");
  EXPECT_EQ(run(writer, {"D"})[0], "4 0 1 1 2 2 1 3 D");
  chip.mem.bytes = 8;
  EXPECT_EQ(run(make_writer(context, false), {"5 N S0 D"})[0], "2 5 0 D");
  EXPECT_TRUE(refuses(ErrorKind::Value, "its capacity is 2",
                      [&] { run(make_writer(context, false), {"1 2 3"}); }));
}

}  // namespace
}  // namespace fibril::onyx
