// The chip under a static schedule, on configurations that are routed and scheduled by hand.

#include "onyx/machine/static_machine.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "board.hpp"
#include "onyx/chip/chip_file.hpp"
#include "support/dice.hpp"
#include "support/refusals.hpp"

namespace fibril::onyx {
namespace {

using fibril::testing::Dice;
using fibril::testing::refuses;

constexpr Site kLoad{0, 0};
constexpr Site kPe{0, 1};
constexpr Site kAdder{2, 1};
constexpr Site kMem{3, 1};
constexpr int kResults = 70000;

/// In every cycle from `cycle` on.
Controller by_words(int cycle, int count, int address = 0) {
  return {cycle, address, {{count, 1, 1}}};
}

/// In every fourth.
Controller by_lines(int cycle, int words) {
  return {cycle, 0, {{words / 4, 4, 1}}};
}

Core& put_alu(Board& board, Site site, Opcode opcode, int inputs) {
  Core& core = board.put(site, Mode::Alu);
  core.instruction.opcode = opcode;
  std::fill_n(core.instruction.sources.begin(), inputs, Source::Delayed);
  return core;
}

/// From the first load DMA through operand a of a PE to the first store DMA.
Board through_a_pe(std::string_view inward = "s") {
  Board board;
  board.put(kLoad, Mode::Load);
  board.put({1, 0}, Mode::Store);
  put_alu(board, kPe, Opcode::Adc, 1);
  board.wire({kLoad, 0}, inward, 0);
  board.wire({kPe, 0}, "en", 0);
  return board;
}

/// Loads `input` from cycle 0, and stores `count` words from cycle `first`.
Words run(StaticMachine& machine, const Words& input, int first, int count, int load = 0,
          int store = 0) {
  machine.write(load, 0, input);
  const StaticResult result = machine.run({{{load, by_words(0, static_cast<int>(input.size()))}},
                                           {{store, by_words(first, count, kResults)}}});
  EXPECT_EQ(std::tuple(result.cycles, result.loading, result.stored),
            std::tuple(first + count, first, count));
  return machine.read({store, kResults, count});
}

Words run(const Board& board, const Words& input, int first, int count, int tile = 0) {
  StaticMachine machine(board.chip, board.entries());
  return run(machine, input, first, count, tile, tile);
}

Words random_words(int count) {
  Dice dice(count);
  Words words(count);
  std::ranges::generate(words, [&] { return Word(dice.below(1 << 16)); });
  return words;
}

TEST(StaticMachine, TakesACycleForEachRegisterAndHeldWord) {
  const Words input = random_words(1500);
  EXPECT_EQ(run(through_a_pe(), input, 1, 1500), input);
  Board board = through_a_pe("S");
  EXPECT_EQ(run(board, input, 2, 1500), input);
  board.configuration.cores[kPe].holdings[0].delay = 32;
  StaticMachine machine(board.chip, board.entries());
  EXPECT_EQ(run(machine, input, 34, 1500), input);
  const Activity activity = machine.activity();
  EXPECT_EQ(activity.register_file_accesses, 2 * 1534);
  EXPECT_EQ(activity.operations[int(Opcode::Adc)], 1534);
  EXPECT_EQ(activity.tiles.at(kPe).busy, 1534);
  EXPECT_EQ(activity.tracks.at({kLoad, Side::South}), 1500);
  EXPECT_EQ(activity.hops[0], 1500 + 2 * 1534);
}

TEST(StaticMachine, HoldsASampleForItsPeriod) {
  const Words input = random_words(3000);
  for (const Holding holding : {Holding{1, 1, 0}, {3, 7, 2}, {14, 7, 9}, {1200, 600, 511}}) {
    Board board = through_a_pe();
    board.configuration.cores[kPe].holdings[0] = holding;
    const Words output = run(board, input, holding.sample + holding.delay + 1, 2000);
    for (int at = 0; at < 2000; ++at) {
      ASSERT_EQ(output[at], input[holding.sample + at / holding.period * holding.period]) << at;
    }
  }
}

TEST(StaticMachine, AccumulatesAroundALoop) {
  Board board = through_a_pe();
  put_alu(board, kPe, Opcode::Adc, 2);
  board.wire({kPe, 0}, "senw", 1);
  const Words input = random_words(1200);
  Words sums(input.size());
  std::partial_sum(input.begin(), input.end(), sums.begin(),
                   [](Word sum, Word term) { return Word(sum + term); });
  EXPECT_EQ(run(board, input, 1, 1200), sums);
}

TEST(StaticMachine, LoadsWhatAnEarlierCycleStored) {
  Board board = through_a_pe();
  board.configuration.cores[kPe].instruction.constants[1] = 5;
  StaticMachine machine(board.chip, board.entries());
  machine.write(0, 0, Words{10, 20});
  machine.run({{{0, by_words(0, 6)}}, {{0, by_words(1, 6, 2)}}});
  EXPECT_EQ(machine.read({0, 0, 8}), (Words{10, 20, 15, 25, 20, 30, 25, 35}));
}

TEST(StaticMachine, DmasFollowTheirLoopsAndCountLines) {
  const Board board = through_a_pe();
  StaticMachine machine(board.chip, board.entries());
  machine.write(0, 0, counting(8));
  const std::int64_t before = machine.activity().buffer.line_reads;
  // It reads a 2 x 4 matrix by columns, with a gap after each, and stores that backwards.
  machine.run({{{0, {0, 0, {{2, 1, 4}, {4, 3, 1}}}}}, {{0, {1, 107, {{2, 1, -1}, {4, 3, -2}}}}}});
  EXPECT_EQ(machine.activity().buffer.line_reads - before, 8);
  EXPECT_EQ(machine.read({0, 100, 8}), (Words{7, 3, 6, 2, 5, 1, 4, 0}));
}

/// With the second load DMA and the second store DMA, and no wires.
Board with_a_mem(const Chip& chip = {}, Mode mode = Mode::Buffer) {
  Board board{chip};
  board.put({2, 0}, Mode::Load);
  board.put({3, 0}, Mode::Store);
  board.put(kMem, mode);
  return board;
}

TEST(StaticMachine, LooksUpInARom) {
  Board board = with_a_mem({}, Mode::Rom);
  board.configuration.cores[kMem].rom = {9, 8, 7};
  board.wire({{2, 0}, 0}, "se", 0);
  board.wire({kMem, 0}, "n", 0);
  EXPECT_EQ(run(board, {2, 0, 3, 1}, 1, 4, 1), (Words{7, 9, 0, 8}));
}

/// Output 1 gives each word `delay` cycles after it came. Lines are written in cycles 4, 8 and on.
Board line_buffer(int words, int delay, int lead = 2) {
  Board board = with_a_mem();
  DenseMemory& memory = board.configuration.cores[kMem].memory;
  memory.inputs[0] = {{0, 0, {{words / 4, 1, 1}, {4, words / 4, words / 4}}}, by_lines(4, words)};
  memory.outputs[1] = {memory.inputs[0]->words, by_lines(delay - lead, words)};
  memory.outputs[1]->words.cycle = delay;
  board.wire({{2, 0}, 0}, "se", 0);
  board.wire({kMem, 1}, "n", 0);
  return board;
}

TEST(DenseMemory, DelaysAStreamThatIsLongerThanItsSram) {
  const Words input = random_words(6000);
  for (const int delay : {7, 64, 2049}) {
    const Board board = line_buffer(6000, delay);
    StaticMachine machine(board.chip, board.entries());
    EXPECT_EQ(run(machine, input, delay, 6000, 1, 1), input) << delay;
    const Activity activity = machine.activity();
    EXPECT_EQ(std::tuple(activity.sram_reads, activity.sram_writes, activity.dense_steps),
              std::tuple(1500, 1500, 15000));
    EXPECT_EQ(run(machine, counting(6000), delay, 6000, 1, 1), counting(6000));
  }
  EXPECT_EQ(run(line_buffer(8, 7), counting(8), 12, 5, 1), (Words{5, 6, 7, 0, 0}));
  // A read that is too late, and a line that is overwritten before it is read.
  EXPECT_NE(run(line_buffer(6000, 64, 1), input, 64, 6000, 1), input);
  EXPECT_NE(run(line_buffer(6000, 2055), input, 2055, 6000, 1), input);
}

/// Fills 16 words with 100, and then adds a word of the input to each, three times over.
Board accumulator(const Chip& chip) {
  Board board = with_a_mem(chip);
  Core& core = board.configuration.cores[kMem];
  core.instruction.constants[0] = 100;
  DenseMemory& memory = core.memory;
  memory.inputs[0] = {by_words(0, 16), by_lines(4, 16)};
  memory.outputs[0] = {by_words(20, 48), {18, 0, {{4, 4, 1}, {3, 16, 0}}}};
  memory.outputs[1] = {by_words(82, 16), by_lines(80, 16)};
  if (chip.mem.word_delays > 0) {
    memory.delays = {1, 7};
  } else {
    memory.inputs[1] = {by_words(21, 48), {25, 0, memory.outputs[0]->lines.loops}};
  }
  put_alu(board, kAdder, Opcode::Adc, 2);
  board.wire({{2, 0}, 0}, "s", 0);
  board.wire({kMem, 0}, "w", 1);
  board.wire({kAdder, 0}, "e", 1);
  board.wire({kMem, 1}, "n", 0);
  return board;
}

TEST(DenseMemory, ReadsModifiesAndWrites) {
  const Words input = random_words(68);
  Words sums(16, 100);
  for (int at = 0; at < 48; ++at) {
    sums[at % 16] = Word(sums[at % 16] + input[20 + at]);
  }
  for (const char* name : {"onyx", "amber"}) {
    const Board board = accumulator(*find_built_in_chip(name));
    EXPECT_EQ(decode(board.chip, board.entries()), board.configuration);
    EXPECT_EQ(run(board, input, 82, 16, 1), sums) << name;
  }
}

TEST(DenseMemory, HasNoBitWithoutEffect) {
  Board board = accumulator({});
  board.configuration.cores[kAdder].holdings = {Holding{3}, {131070, 65535, 9}};
  const std::vector<Entry> entries = board.entries();
  ASSERT_EQ(decode({}, entries), board.configuration);
  for (std::size_t bit = 0; bit < 32 * entries.size(); ++bit) {
    std::vector<Entry> flipped = entries;
    flipped[bit / 32].data ^= 1U << (bit % 32);
    try {
      ASSERT_NE(decode({}, flipped), board.configuration) << bit;
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::Value) << error.what();
    }
  }
}

TEST(StaticMachine, RefusesCoresBeyondTheChip) {
  Board board;
  const auto memory = [&]() -> DenseMemory& { return board.configuration.cores[kMem].memory; };
  const auto adder = [&]() -> Core& { return board.configuration.cores[kAdder]; };
  const std::vector<std::pair<const char*, std::function<void()>>> cases{
      {"mem.loop_levels allows 6", [&] { memory().outputs[1]->words.loops.resize(7); }},
      {"mem.aggregator_levels allows 3", [&] { memory().inputs[0]->lines.loops.resize(4); }},
      {"mem.counter_bits allows 2048", [&] { memory().inputs[0]->words = by_words(0, 2049); }},
      {"a loop of 1 iterations", [&] { memory().inputs[0]->words = by_words(0, 1); }},
      {"the cycle counter holds", [&] { memory().inputs[0]->words.cycle = 1 << 16; }},
      {"does not rise", [&] { memory().outputs[0]->lines.loops[1].cycles = 12; }},
      {"mem.word_delays allows 8", [&] { memory().delays->words = 9; }},
      {"mem.line_delays allows 16", [&] { memory().delays->lines = 17; }},
      {"mem.word_delays is 0", [&] { board.chip.mem.word_delays = 0; }},
      {"needs controllers at input 1", [&] { memory().inputs[1] = memory().inputs[0]; }},
      {"two accesses in cycle 26", [&] { memory().delays->lines = 8; }},
      {"pe.register_words allows 32", [&] { adder().holdings = {Holding{20}, {13}}; }},
      {"3 ports of its register file", [&] { adder().holdings.fill({1}); }},
      {"the operation MIN,", [&] { adder().instruction.opcode = Opcode::Min; }},
      {"bypasses the register", [&] { adder().instruction.sources[0] = Source::Bypass; }},
      {"neither a constant nor", [&] { adder().instruction.sources[2] = Source::Delayed; }},
      {"needs streams of tokens", [&] { adder().mode = Mode::Repeat; }},
      {"primitives.sparse", [&] {
         board.chip.primitives.sparse = false;
         adder().mode = Mode::Repeat;
       }}};
  for (const auto& [words, change] : cases) {
    board = accumulator({});
    change();
    EXPECT_TRUE(refuses(ErrorKind::Value, words, [&] { run(board, counting(68), 82, 16, 1); }))
        << words;
  }
}

TEST(StaticMachine, RefusesLaunchesBeyondTheChip) {
  StaticMachine machine({}, through_a_pe().entries());
  const Transfer store{0, by_words(1, 8, kResults)};
  const std::vector<std::pair<const char*, StaticLaunch>> cases{
      {"no store", {}},
      {"two transfers", {{}, {store, store}}},
      {"leaves off", {{{1, {}}}, {store}}},
      {"buffer.load_levels allows 8", {{{0, {0, 0, std::vector<Controller::Loop>(9)}}}, {store}}},
      {"buffer.store_levels allows 7", {{}, {{0, {0, 0, std::vector<Controller::Loop>(8)}}}}},
      {"outside the global buffer", {{{0, {0, 2, {{4, 1, -1}}}}}, {store}}},
      {"stores in cycle 65536", {{}, {{0, by_words(65529, 8)}}}}};
  for (const auto& refused : cases) {
    EXPECT_TRUE(refuses(ErrorKind::Value, refused.first, [&] { machine.run(refused.second); }));
  }
  EXPECT_EQ(run(machine, counting(8), 1, 8), counting(8));
}

}  // namespace
}  // namespace fibril::onyx
