// Generated kernels against plain arithmetic, for every vector unit, with a guard page behind each
// operand.

#include "brgemm/standalone.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "base/op.hpp"
#include "base/pages.hpp"
#include "base/system.hpp"
#include "jit/jit.hpp"
#include "support/dice.hpp"
#include "support/refusals.hpp"

namespace fibril::brgemm {
namespace {

using testing::Dice;

struct Items {
  Items(DType type, std::int64_t count, Dice& dice)
      : dtype(type), buffer(map_guarded_block(count * size_of(type), size_of(type))) {
    for (std::int64_t at = 0; at < count; ++at) {
      set(at, size_of(type) == 1 ? dice.below(256) : dice.between(-4, 4));
    }
  }

  [[nodiscard]] double operator[](std::int64_t at) const {
    return Scalar::load(dtype, address(at)).as_real();
  }
  void set(std::int64_t at, const Scalar& value) const { value.cast(dtype).store(address(at)); }
  [[nodiscard]] std::byte* address(std::int64_t at) const {
    return buffer.data() + at * size_of(dtype);
  }

  DType dtype;
  Buffer buffer;
};

std::int64_t span_of(std::int64_t rows, std::int64_t columns, std::int64_t leading) {
  return rows == 0 || columns == 0 ? 0 : (rows - 1) * leading + columns;
}

Description plain(std::int64_t m, std::int64_t n, std::int64_t k, fibril_type a, fibril_type b,
                  fibril_type c) {
  return {.size = sizeof(Description),
          .m = m,
          .n = n,
          .k = k,
          .a_type = a,
          .b_type = b,
          .c_type = c,
          .alpha = 1};
}

Description random_description(Dice& dice) {
  const auto size = [&](int most) {
    return dice.one_in(30) ? 0 : dice.between(1, dice.one_in(3) ? 9 : most);
  };
  const auto byte = [&] { return dice.among({FIBRIL_INT8, FIBRIL_UINT8}); };
  const auto real = [&] {
    return dice.among(
        {FIBRIL_FLOAT16, FIBRIL_BFLOAT16, FIBRIL_BFLOAT16, FIBRIL_FLOAT32, FIBRIL_FLOAT64});
  };
  Description made = plain(size(26), size(80), size(37), real(), real(), FIBRIL_FLOAT32);
  made.b_type = dice.one_in(5) ? made.b_type : made.a_type;
  made.c_type =
      dice.one_in(4) ? real() : to_c(require_sum_type(from_c(made.a_type), from_c(made.b_type)));
  if (dice.one_in(3)) {
    made.a_type = byte();
    made.b_type = byte();
    made.c_type = dice.one_in(4) ? FIBRIL_FLOAT64 : FIBRIL_INT32;
  }
  made.transpose_a = dice.one_in(3);
  made.transpose_b = dice.one_in(3);
  made.lda = dice.among({0, 3}) + (made.transpose_a ? made.m : made.k);
  made.ldb = dice.among({0, 5}) + (made.transpose_b ? made.k : made.n);
  made.ldc = dice.among({0, 2}) + made.n;
  made.batch = dice.among({FIBRIL_BATCH_STRIDE, FIBRIL_BATCH_OFFSET, FIBRIL_BATCH_ADDRESS});
  made.stride_a =
      made.transpose_a ? span_of(made.k, made.m, made.lda) : span_of(made.m, made.k, made.lda);
  made.stride_b =
      made.transpose_b ? span_of(made.n, made.k, made.ldb) : span_of(made.k, made.n, made.ldb);
  made.alpha = dice.among({1, 1, -2});
  made.beta = dice.among({0, 0, 1, 3});
  made.factors_at_call = dice.one_in(4);
  made.has_scale = dice.one_in(4);
  made.has_bias = dice.one_in(4);
  made.has_residual = dice.one_in(4);
  made.activation = dice.one_in(4) ? FIBRIL_RELU : FIBRIL_IDENTITY;
  return checked(made);
}

void run(const Description& description, const VectorUnit& unit,
         const fibril_brgemm_arguments& arguments) {
  jit::compile(standalone_function(checked(description), unit))
      ->entry<const fibril_brgemm_arguments*>()(&arguments);
}

class Case {
 public:
  explicit Case(std::uint64_t seed) : dice_(seed) {
    for (std::int64_t pair = 0; pair < count_; ++pair) {
      const std::int64_t place = made_.batch == FIBRIL_BATCH_STRIDE ? pair : count_ - 1 - pair;
      a_offsets_.push_back(place * made_.stride_a);
      b_offsets_.push_back(pair * made_.stride_b);
    }
    for (std::int64_t at = 0; made_.beta == 0 && is_float(c_.dtype) && at < cells_; ++at) {
      c_.set(at, NAN);
    }
  }

  /// The items in the gaps between rows must stay as they are.
  void check(const VectorUnit& unit) const {
    std::vector<Scalar> expected;
    expected.reserve(cells_);
    for (std::int64_t at = 0; at < cells_; ++at) {
      expected.push_back(
          Scalar(at % made_.ldc < made_.n ? value_at(at / made_.ldc, at % made_.ldc) : c_[at])
              .cast(c_.dtype));
    }
    std::vector<const void*> as;
    std::vector<const void*> bs;
    for (std::int64_t pair = 0; pair < count_; ++pair) {
      as.push_back(a_.address(a_offsets_[pair]));
      bs.push_back(b_.address(b_offsets_[pair]));
    }
    const auto lists = std::pair(as, bs);
    const bool by_address = made_.batch == FIBRIL_BATCH_ADDRESS;
    run(made_, unit,
        {by_address ? static_cast<void*>(as.data()) : a_.address(0),
         by_address ? static_cast<void*>(bs.data()) : b_.address(0), c_.address(0), count_,
         a_offsets_.data(), b_offsets_.data(), scale_.address(0), bias_.address(0),
         residual_.address(0), made_.alpha, made_.beta});
    EXPECT_EQ(lists, std::pair(as, bs));
    for (std::int64_t at = 0; at < cells_; ++at) {
      ASSERT_TRUE(expected[at].same_value(c_[at]))
          << "item " << at << " is " << c_[at] << ", not " << expected[at].to_string();
    }
  }

 private:
  [[nodiscard]] double value_at(std::int64_t row, std::int64_t column) const {
    double sum = 0;
    for (std::int64_t pair = 0; pair < count_; ++pair) {
      for (std::int64_t k = 0; k < made_.k; ++k) {
        sum +=
            a_[a_offsets_[pair] + (made_.transpose_a ? k * made_.lda + row : row * made_.lda + k)] *
            b_[b_offsets_[pair] +
               (made_.transpose_b ? column * made_.ldb + k : k * made_.ldb + column)];
      }
    }
    const std::int64_t at = row * made_.ldc + column;
    double value = made_.alpha * sum + (made_.beta == 0 ? 0 : made_.beta * c_[at]);
    value = value * (made_.has_scale ? scale_[column] : 1) + (made_.has_bias ? bias_[column] : 0) +
            (made_.has_residual ? residual_[at] : 0);
    return made_.activation == FIBRIL_RELU ? std::max(value, 0.0) : value;
  }

  Dice dice_;
  Description made_ = random_description(dice_);
  std::int64_t count_ = dice_.among({0, 1, 2, 3, 3});
  std::int64_t cells_ = span_of(made_.m, made_.n, made_.ldc);
  Items a_{from_c(made_.a_type), count_* made_.stride_a, dice_};
  Items b_{from_c(made_.b_type), count_* made_.stride_b, dice_};
  Items c_{from_c(made_.c_type), cells_, dice_};
  Items residual_{c_.dtype, cells_, dice_};
  Items scale_{epilogue_type(made_), made_.n, dice_};
  Items bias_{epilogue_type(made_), made_.n, dice_};
  std::vector<std::int64_t> a_offsets_;
  std::vector<std::int64_t> b_offsets_;
};

TEST(Standalone, MatchesPlainArithmeticOnEveryVectorUnit) {
  const std::uint64_t cases = std::stoull(environment("FIBRIL_CASES").value_or("180"));
  for (std::uint64_t seed = 0; seed < cases && !HasFailure(); ++seed) {
    const VectorUnit& unit = vector_units()[seed % vector_units().size()];
    SCOPED_TRACE(::testing::Message() << "seed " << seed << " on " << unit.name);
    Case(seed).check(unit);
  }
}

TEST(Standalone, ProductsOfBytesDoNotSaturate) {
  const std::array<std::uint8_t, 2> a{255, 255};
  const std::array<std::int8_t, 2> b{127, 127};
  for (const VectorUnit& unit : vector_units()) {
    std::int32_t c = 0;
    run(plain(1, 1, 2, FIBRIL_UINT8, FIBRIL_INT8, FIBRIL_INT32), unit, {a.data(), b.data(), &c, 1});
    EXPECT_EQ(c, 64770) << unit.name;
  }
}

TEST(Standalone, AByteResultIsRoundedToEvenAndSaturated) {
  const std::int8_t a = 1;
  const std::array<std::int8_t, 5> b{5, 7, -3, 100, -100};
  const std::array<float, 5> scale{0.5, 0.5, 0.5, 2, 2};
  std::array<std::int8_t, 5> c{};
  Description description = plain(1, 5, 1, FIBRIL_INT8, FIBRIL_INT8, FIBRIL_INT8);
  description.has_scale = true;
  run(description, vector_unit(),
      {.a = &a, .b = b.data(), .c = c.data(), .count = 1, .scale = scale.data()});
  EXPECT_EQ(c, (std::array<std::int8_t, 5>{2, 4, -2, 127, -128}));
}

TEST(Standalone, AppliesEachActivation) {
  const float a = 1;
  const std::array<float, 3> b{-1.5, 0.25, 3};
  for (const auto& [activation, op] : {std::pair{FIBRIL_EXP, Op::Exp},
                                       {FIBRIL_TANH, Op::Tanh},
                                       {FIBRIL_SIGMOID, Op::Sigmoid},
                                       {FIBRIL_GELU, Op::Gelu}}) {
    Description description = plain(1, 3, 1, FIBRIL_FLOAT32, FIBRIL_FLOAT32, FIBRIL_FLOAT32);
    description.activation = activation;
    std::array<float, 3> c{};
    run(description, vector_unit(), {&a, b.data(), c.data(), 1});
    for (int at = 0; at < 3; ++at) {
      const double expected =
          apply(op, DType::Float64, std::array{Scalar(double{b[at]})})->as_real();
      EXPECT_NEAR(c[at], expected, 1e-6 * std::fabs(expected));
    }
  }
}

TEST(Standalone, TheUsualStridesFollowTheLeadingDimensions) {
  Description description = describe(2, 3, 4, DType::Float32);
  description.lda = 10;
  description.transpose_b = true;
  EXPECT_EQ(checked(description).stride_a, 20);
  EXPECT_EQ(checked(description).stride_b, 12);
}

TEST(Standalone, RefusesWhatMakesNoSense) {
  const auto refuses = [](ErrorKind kind, std::string_view words, auto change) {
    Description description = plain(4, 5, 6, FIBRIL_INT8, FIBRIL_INT8, FIBRIL_INT32);
    change(description);
    return testing::refuses(kind, words, [&] { checked(description); });
  };
  EXPECT_TRUE(refuses(ErrorKind::Value, "lda is 5, less than the 6",
                      [](Description& own) { own.lda = 5; }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "ldb is 5, less than the 6", [](Description& own) {
    own.ldb = 5;
    own.transpose_b = true;
  }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "ldc is -1", [](Description& own) { own.ldc = -1; }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "negative", [](Description& own) { own.k = -1; }));
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "more than memory", [](Description& own) { own.m = INT64_MAX; }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "whole alpha", [](Description& own) { own.alpha = 0.5; }));
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "fibril_brgemm_describe", [](Description& own) { own.size = 0; }));
  EXPECT_TRUE(refuses(ErrorKind::Type, "int8 by float32",
                      [](Description& own) { own.b_type = FIBRIL_FLOAT32; }));
  EXPECT_TRUE(
      refuses(ErrorKind::Type, "C is int16", [](Description& own) { own.c_type = FIBRIL_INT16; }));
  EXPECT_TRUE(
      refuses(ErrorKind::Type, "relu", [](Description& own) { own.activation = FIBRIL_EXP; }));
}

}  // namespace
}  // namespace fibril::brgemm
