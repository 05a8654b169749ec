#include "onyx/chip/pe.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "base/half.hpp"
#include "support/dice.hpp"

namespace fibril::onyx {
namespace {

constexpr int kWords = 1 << 16;

double value_of(Word word) {
  return decode_half(DType::BFloat16, word);
}

Word word_of(double value) {
  return encode_half(DType::BFloat16, value);
}

Outcome run(Opcode opcode, Word a, Word b = 0) {
  return execute({.opcode = opcode}, {a, b});
}

bool is_normal(double value) {
  return std::isfinite(value) && std::fabs(value) >= 0x1p-126;
}

struct IntegerCase {
  Opcode opcode;
  bool is_signed;
  std::array<int, 4> operands;
  int result;
  bool wraps = false;
};

TEST(Pe, ComputesIntegers) {
  using enum Opcode;
  const std::vector<IntegerCase> cases{{Adc, true, {5, -7, 0, 1}, -1},
                                       {Adc, true, {32767, 0, 0, 1}, -32768, true},
                                       {Adc, false, {32767, 1}, 32768},
                                       {Adc, false, {65535, 2}, 1, true},
                                       {Sbc, true, {5, 7, 0, 1}, -2},
                                       {Sbc, true, {5, 7}, -3},
                                       {Sbc, false, {5, 7, 0, 1}, 65534, true},
                                       {Sbc, true, {-32768, 1, 0, 1}, 32767, true},
                                       {Abs, true, {-9}, 9},
                                       {Abs, true, {-32768}, -32768, true},
                                       {Abs, false, {40000}, 40000},
                                       {Mux, true, {1, 2, 0, 1}, 1},
                                       {Mux, true, {1, 2}, 2},
                                       {Mult0, true, {-128, 256}, -32768},
                                       {Mult0, true, {300, 300}, 24464, true},
                                       {Mult1, true, {-300, 300}, -352},
                                       {Mult1, false, {0xFFFF, 0xFFFF}, 0xFE00},
                                       {Mult2, true, {-300, 300}, -2},
                                       {Mult2, false, {0xFFFF, 0xFFFF}, 0xFFFE},
                                       {Shr, true, {-9, 5, 1}, -5},
                                       {Shr, true, {-9, 0, 64}, -1},
                                       {Shr, false, {0x8000, 0, 15}, 1},
                                       {Shr, false, {0xFFFF, 0, 0xFFFF}, 0},
                                       {Shl, true, {-1, 15, 3}, -32768},
                                       {Shl, true, {1, 15}, -32768, true},
                                       {Shl, false, {1, 15}, 32768},
                                       {Shl, true, {1, 64}, 0, true},
                                       {Shl, true, {0, 64}, 0},
                                       {Or, true, {12, 10}, 14},
                                       {And, true, {12, 10}, 8},
                                       {Xor, true, {12, 10}, 6},
                                       {Not, false, {12}, 0xFFF3},
                                       {MulAdd, true, {200, 200, -10000}, 30000},
                                       {MulAdd, true, {100, 300, 3000}, -32536, true},
                                       {MulSub, true, {3, 4, 20}, -8},
                                       {AddAdd, true, {100, 20, 3, 1}, 123},
                                       {AddAdd, false, {65535, 1, 1}, 1, true},
                                       {AddSub, true, {100, 20, 3}, 117},
                                       {SubAdd, true, {100, 20, 3, 1}, 83},
                                       {SubAdd, true, {100, 20, 3}, 82},
                                       {SubSub, true, {100, 20, 3, 1}, 77},
                                       {MinMax, true, {-500, 180, -180}, -180},
                                       {MinMax, true, {500, 180, -180}, 180},
                                       {MinMax, false, {-500, 180, 7}, 180},
                                       {MulShr, true, {300, 400, 4}, -692},
                                       {MulShr, false, {300, 400, 4}, 3404}};
  for (const auto& [opcode, is_signed, in, result, wraps] : cases) {
    const Outcome outcome =
        execute({opcode, is_signed}, {Word(in[0]), Word(in[1]), Word(in[2]), Word(in[3])});
    EXPECT_EQ(outcome.word, Word(result)) << name_of(opcode) << " of " << in[0];
    EXPECT_EQ(outcome.hazard, wraps ? Hazard::Wrapped : Hazard::None) << name_of(opcode);
  }
}

bool orders_as(Opcode opcode, bool is_signed, Word a, Word b, double left, double right) {
  const std::array expected{(left == right), (left != right), (left < right),
                            (left <= right), (left > right),  (left >= right)};
  for (int which = 0; which < 6; ++which) {
    const Outcome outcome = execute({opcode, is_signed, Condition(which + 1)}, {a, b, 0, 1});
    if (outcome.bit != expected[which] || outcome.hazard != Hazard::None) {
      return false;
    }
  }
  return true;
}

const std::vector<Word> kEdges{0,      1,      0x7F,   0x80,   0x3F00, 0x3F80, 0x3F81, 0x7F7F,
                               0x7F80, 0x7FFF, 0x8000, 0x8001, 0xBF80, 0xFF7F, 0xFF80, 0xFFFF};

TEST(Pe, Compares) {
  for (const Word a : kEdges) {
    for (const Word b : kEdges) {
      EXPECT_TRUE(orders_as(Opcode::Sbc, false, a, b, a, b)) << a << " " << b;
      EXPECT_TRUE(orders_as(Opcode::Sbc, true, a, b, std::int16_t(a), std::int16_t(b)));
      if (std::isunordered(value_of(a), value_of(b))) {
        EXPECT_EQ(run(Opcode::FloatCmp, a, b).hazard, Hazard::OutOfRange);
      } else {
        EXPECT_TRUE(orders_as(Opcode::FloatCmp, true, a, b, value_of(a), value_of(b)));
      }
    }
  }
}

TEST(Pe, LooksUpBits) {
  for (int row = 0; row < 8; ++row) {
    for (int set = 0; set < 8; ++set) {
      const std::array<Word, 6> in{0, 0, 0, Word(row % 2), Word(row / 2 % 2), Word(row / 4)};
      EXPECT_EQ(execute({.lut = std::uint8_t(1 << set)}, in).bit, row == set);
    }
  }
}

TEST(Pe, RoundsFloatsToNearestEven) {
  testing::Dice dice(1);
  const auto is = [](Word word, double exact) {
    return std::isnan(exact) ? word == 0x7FC0 : word == word_of(exact);
  };
  for (int a = 0; a < kWords; ++a) {
    // Sums round where exponents are close, and products underflow where they add up to little.
    for (const Word b : {dice.pick(kEdges), Word(dice.below(kWords)), Word(a + dice.below(0x500)),
                         Word(0x3F80 - a - dice.below(0x500))}) {
      const double left = value_of(a);
      const double right = value_of(b);
      ASSERT_TRUE(is(run(Opcode::FloatAdd, a, b).word, left + right)) << a << " " << b;
      ASSERT_TRUE(is(run(Opcode::FloatSub, a, b).word, left - right)) << a << " " << b;
      ASSERT_TRUE(is(run(Opcode::FloatMul, a, b).word, left * right)) << a << " " << b;
    }
  }
}

TEST(Pe, TakesEveryFloatApart) {
  for (int a = 0; a < kWords; ++a) {
    const double value = value_of(a);
    const Outcome mantissa = run(Opcode::GetMan, a);
    const Outcome exponent = run(Opcode::Exp2F, a);
    ASSERT_EQ(mantissa.hazard == Hazard::None, is_normal(value)) << a;
    ASSERT_EQ(exponent.hazard == Hazard::None, is_normal(value) && value > 0) << a;
    if (is_normal(value)) {
      ASSERT_EQ((1 + mantissa.word / 128.0) * std::exp2(value_of(exponent.word)), std::fabs(value));
    }
    const Outcome whole = run(Opcode::F2Int, a);
    const Outcome fraction = run(Opcode::GetFr, a);
    if (!std::isfinite(value)) {
      ASSERT_TRUE(whole.hazard == Hazard::OutOfRange && fraction.hazard == Hazard::OutOfRange);
      continue;
    }
    ASSERT_EQ(whole.word, Word(int(std::fmod(value, kWords)))) << a;
    ASSERT_EQ(whole.hazard, value >= -32768 && value < 32768 ? Hazard::None : Hazard::Wrapped);
    ASSERT_EQ(std::int16_t(fraction.word), int(std::fmod(value, 1) * 128)) << a;
    ASSERT_EQ(fraction.hazard, Hazard::None);
  }
}

TEST(Pe, TruncatesEveryInteger) {
  for (int a = 0; a < kWords; ++a) {
    for (const bool is_signed : {false, true}) {
      int exponent = 0;
      const double fraction = std::frexp(is_signed ? std::int16_t(a) : a, &exponent);
      ASSERT_EQ(value_of(execute({Opcode::Int2F, is_signed}, {Word(a)}).word),
                std::ldexp(std::trunc(fraction * 256), exponent - 8));
    }
  }
}

TEST(Pe, HelpersHaveNoSpecialCases) {
  EXPECT_EQ(run(Opcode::AddIExp, word_of(-3), -2).word, word_of(-0.75));
  EXPECT_EQ(run(Opcode::AddIExp, word_of(1), 257).word, word_of(2));
  EXPECT_EQ(run(Opcode::AddIExp, word_of(1), 257).hazard, Hazard::OutOfRange);
  EXPECT_EQ(run(Opcode::AddIExp, 0, 127).word, word_of(1));
  EXPECT_EQ(run(Opcode::AddIExp, 0, 127).hazard, Hazard::OutOfRange);
  EXPECT_EQ(run(Opcode::SubExp, word_of(-3), word_of(-5)).word, word_of(-0.75));
  EXPECT_EQ(run(Opcode::SubExp, word_of(1), 0).word, word_of(0x1p127));
  EXPECT_EQ(run(Opcode::SubExp, word_of(1), 0).hazard, Hazard::OutOfRange);
  EXPECT_EQ(run(Opcode::Exp2F, 0).word, word_of(-127));
}

}  // namespace
}  // namespace fibril::onyx
