#include "fibril/scalar.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "base/half.hpp"
#include "support/refusals.hpp"

namespace fibril {
namespace {

using enum DType;
using testing::refuses;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST(DType, PromotesAsNumPyDoes) {
  const std::vector<std::array<DType, 3>> cases{{Bool, Int8, Int8},
                                                {UInt8, Int8, Int16},
                                                {UInt16, Int32, Int32},
                                                {UInt32, Int8, Int64},
                                                {UInt64, Int64, Float64},
                                                {Int8, Float16, Float16},
                                                {Int16, Float16, Float32},
                                                {Int32, Float32, Float64},
                                                {UInt64, Float16, Float64},
                                                {Float16, BFloat16, Float32},
                                                {Int8, BFloat16, BFloat16},
                                                {Int16, Complex64, Complex64},
                                                {Int32, Complex64, Complex128},
                                                {Float64, Complex64, Complex128}};
  for (const auto& [a, b, expected] : cases) {
    EXPECT_EQ(name_of(promote(a, b)), name_of(expected)) << name_of(a) << ' ' << name_of(b);
  }
}

TEST(DType, PromotionIsSymmetricAndAbsorbs) {
  for (const DTypeInfo& a : kDTypes) {
    EXPECT_EQ(parse_dtype(a.name), a.dtype);
    for (const DTypeInfo& b : kDTypes) {
      const DType both = promote(a.dtype, b.dtype);
      EXPECT_EQ(both, promote(b.dtype, a.dtype));
      EXPECT_EQ(both, promote(both, a.dtype));
    }
  }
  EXPECT_TRUE(refuses(ErrorKind::Type, "unknown dtype 'float'", [] { parse_dtype("float"); }));
}

TEST(Scalar, IntegersWrapAndFloatsSaturate) {
  EXPECT_EQ(Scalar(300).cast(UInt8).as_integer(), 44);
  EXPECT_EQ(Scalar(200).cast(Int8).as_integer(), -56);
  EXPECT_EQ(Scalar(-1).cast(UInt64).to_string(), "18446744073709551615");
  EXPECT_EQ(Scalar(300.0).cast(UInt8).as_integer(), 255);
  EXPECT_EQ(Scalar(-2.9).cast(Int32).as_integer(), -2);
  EXPECT_EQ(Scalar(-kInfinity).cast(Int64).as_integer(), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(Scalar(kNan).cast(Int16).as_integer(), 0);
  EXPECT_EQ(Scalar(kNan).cast(Bool).as_integer(), 1);
}

TEST(Scalar, KnowsWhatFits) {
  EXPECT_TRUE(Scalar(255).fits(UInt8));
  EXPECT_TRUE(Scalar(0.1).fits(Float16));
  EXPECT_TRUE(Scalar(kInfinity).fits(Float32));
  EXPECT_TRUE(Scalar(-0x1p63).fits(Int64));
  EXPECT_FALSE(Scalar(256).fits(UInt8));
  EXPECT_FALSE(Scalar(-1).fits(UInt64));
  EXPECT_FALSE(Scalar(0.5).fits(Int32));
  EXPECT_FALSE(Scalar(0x1p63).fits(Int64));
  EXPECT_FALSE(Scalar(0x1p64).fits(UInt64));
  EXPECT_FALSE(Scalar(std::uint64_t{1} << 63).fits(Int64));
  EXPECT_FALSE(Scalar(1e5).fits(Float16));
  EXPECT_FALSE(Scalar(std::complex(1.0, 1.0)).fits(Float64));
  EXPECT_FALSE(Scalar(std::complex(1.0, 1e300)).fits(Complex64));
}

TEST(Scalar, SurvivesStoreAndLoadInEveryType) {
  for (const DTypeInfo& info : kDTypes) {
    for (const Scalar& value :
         {Scalar(0), Scalar(-7), Scalar(0.3), Scalar(std::complex(2.0, -0.1))}) {
      std::array<std::byte, 16> bytes{};
      value.cast(info.dtype).store(bytes.data());
      EXPECT_TRUE(Scalar::load(info.dtype, bytes.data()).identical(value.cast(info.dtype)))
          << value.to_string() << " as " << info.name;
    }
  }
}

TEST(Scalar, ComparesValuesApartFromBits) {
  EXPECT_TRUE(Scalar(0.0).same_value(-0.0));
  EXPECT_FALSE(Scalar(0.0).identical(-0.0));
  EXPECT_TRUE(Scalar(kNan).same_value(kNan));
  EXPECT_TRUE(Scalar(2).same_value(2.0F));
  EXPECT_FALSE(Scalar((std::int64_t{1} << 60) + 1).same_value(std::int64_t{1} << 60));
}

TEST(Half, EveryNumberRoundTripsAndTiesGoToEven) {
  for (const DType dtype : {Float16, BFloat16}) {
    for (std::uint16_t bits = 0; std::isfinite(decode_half(dtype, bits + 1)); ++bits) {
      const double value = decode_half(dtype, bits);
      const double tie = (value + decode_half(dtype, bits + 1)) / 2;
      ASSERT_EQ(encode_half(dtype, -value), bits | 0x8000);
      ASSERT_EQ(encode_half(dtype, tie), bits + bits % 2);
    }
  }
  EXPECT_EQ(encode_half(Float16, 1.0), 0x3c00);
  EXPECT_EQ(encode_half(BFloat16, 1.0), 0x3f80);
  EXPECT_EQ(decode_half(Float16, encode_half(Float16, 65520.0)), kInfinity);
}

}  // namespace
}  // namespace fibril
