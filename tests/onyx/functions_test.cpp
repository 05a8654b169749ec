// The mapper's sequences for division, log, exp and sigmoid, at every BFloat16: each result is
// accurate, or has a fault.

#include <gtest/gtest.h>

#include <cmath>

#include "base/half.hpp"
#include "onyx/chip/chip.hpp"
#include "onyx/flow/arithmetic.hpp"

namespace fibril::onyx {
namespace {

class Sequence {
 public:
  explicit Sequence(Op op) {
    std::vector<Signal> operands;
    operands.reserve(info_of(op).arity);
    for (int at = 0; at < info_of(op).arity; ++at) {
      operands.push_back({DType::BFloat16, cells_.add("", {Mode::Load})});
    }
    Arithmetic(cells_).apply("", op, DType::BFloat16, operands);
  }

  /// None for a fault.
  std::optional<double> operator()(std::initializer_list<double> operands) const {
    std::vector<std::array<Shadow, 2>> outputs;
    outputs.reserve(cells_.size());
    for (const double operand : operands) {
      outputs.push_back({encode_half(DType::BFloat16, operand)});
    }
    while (std::ssize(outputs) < cells_.size()) {
      outputs.push_back(step(outputs));
    }
    const Shadow result = outputs.back()[0];
    return fault_of(result) == Fault::None
               ? std::optional(decode_half(DType::BFloat16, static_cast<Word>(result)))
               : std::nullopt;
  }

 private:
  [[nodiscard]] std::array<Shadow, 2> step(std::span<const std::array<Shadow, 2>> outputs) const {
    const auto cell = static_cast<int>(outputs.size());
    const Core& core = cells_.cell(cell).core;
    Shadows operands{};
    std::ranges::copy(core.instruction.constants, operands.begin());
    for (std::size_t port = 0; port < cells_.inputs(cell).size(); ++port) {
      if (const std::optional<Pin>& pin = cells_.inputs(cell)[port]) {
        operands[port] = outputs[pin->cell][pin->port];
      }
    }
    if (core.mode == Mode::Rom) {
      return {shadow_entry(core.rom.at(static_cast<Word>(operands[0])), operands[0])};
    }
    return {shadow_word(chip_, core.instruction, operands),
            shadow_bit(chip_, core.instruction, operands)};
  }

  Chip chip_;
  NetlistBuilder cells_;
};

constexpr double kLeastNormal = 0x1p-126;

/// `function` must have a value from `low` to `high` and none elsewhere, whose relative error is at
/// most `bound` unless it is under the least normal number.
void check_everywhere(const std::function<std::optional<double>(double)>& function,
                      double (*exact)(double), double low, double high, double bound) {
  for (int word = 0; word < 1 << 16; ++word) {
    const double a = decode_half(DType::BFloat16, word);
    const std::optional<double> got = function(a);
    ASSERT_EQ(got.has_value(), a >= low && a <= high) << a;
    if (got) {
      const double right = exact(a);
      ASSERT_NEAR(*got, right,
                  std::abs(right) < kLeastNormal ? std::abs(right) : bound * std::abs(right))
          << a;
    }
  }
}

TEST(Functions, Exponential) {
  const Sequence exp(Op::Exp);
  check_everywhere([&](double a) { return exp({a}); }, std::exp, -INFINITY, 88.5, 0.009);
  EXPECT_EQ(exp({0}), 1);
}

TEST(Functions, Sigmoid) {
  const Sequence sigmoid(Op::Sigmoid);
  check_everywhere([&](double a) { return sigmoid({a}); },
                   [](double a) { return 1 / (1 + std::exp(-a)); }, -INFINITY, INFINITY, 0.012);
}

TEST(Functions, Logarithm) {
  const Sequence log(Op::Log);
  check_everywhere([&](double a) { return log({a}); }, std::log, kLeastNormal, 2.4e38, 0.01);
}

TEST(Functions, Division) {
  const Sequence divide(Op::Divide);
  check_everywhere([&](double b) { return b > 0 ? divide({-1, -b}) : std::nullopt; },
                   [](double b) { return 1 / b; }, kLeastNormal, 1 / kLeastNormal, 0.004);
  for (int pair = 0; pair < 128 * 128; ++pair) {
    const double a = 1 + (pair >> 7) / 128.0;
    const double b = 4 + (pair & 127) / 32.0;
    ASSERT_NEAR(divide({a, b}).value_or(0), a / b, 0.0073 * a / b) << a << " " << b;
  }
  EXPECT_FALSE(divide({1, 0}));
  EXPECT_FALSE(divide({1e30, 1e-30}));
}

}  // namespace
}  // namespace fibril::onyx
