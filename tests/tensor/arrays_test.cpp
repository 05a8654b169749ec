// Tensors from a caller's arrays, which may be wrong in any way.

#include <random>

#include "support/refusals.hpp"
#include "support/tensors.hpp"

namespace fibril {
namespace {

using testing::buffer_of;
using testing::dense_values;
using testing::indices_of;
using testing::refuses;

CompressedArrays csr(const Shape& shape, const Shape& bounds, const Shape& columns,
                     const std::vector<double>& values, DType index = DType::Int32) {
  return {shape,
          false,
          indices_of(bounds, index),
          indices_of(columns, index),
          DType::Float64,
          buffer_of(values)};
}

TEST(FromCompressed, UsesCanonicalArraysInPlace) {
  CompressedArrays arrays = csr({4, 4}, {0, 0, 2, 3, 3}, {1, 3, 0}, {1, 2, 3});
  arrays.by_columns = true;
  const Tensor tensor = Tensor::from_compressed(arrays);
  EXPECT_EQ(tensor.values().data(), arrays.values.data());
  EXPECT_EQ(tensor.at(Shape{3, 1}).as_real(), 2);
  const Tensor owner = tensor.with_own_pattern();
  arrays.coordinates.buffer.as<std::int32_t>()[1] = 2;
  EXPECT_EQ(owner.at(Shape{3, 1}).as_real(), 2);
}

TEST(FromCompressed, PutsOtherArraysRightInACopy) {
  const CompressedArrays arrays = csr({2, 3}, {0, 3, 4}, {2, 0, 2, 1}, {1, 2, 4, 8});
  const Tensor tensor = Tensor::from_compressed(arrays);
  EXPECT_EQ(tensor.nnz(), 3);
  EXPECT_EQ(dense_values(tensor), (std::vector<double>{2, 0, 5, 0, 8, 0}));
  EXPECT_EQ(arrays.coordinates[0], 2);
  EXPECT_EQ(arrays.values.as<double>()[0], 1);
}

TEST(FromCompressed, SharesExactlyWhenEveryRowIsStrictlySorted) {
  std::mt19937_64 random(0);
  for (int round = 0; round < 2000; ++round) {
    const auto rows = static_cast<std::int64_t>(1 + random() % 4);
    Shape bounds{0};
    Shape columns;
    std::vector<double> expected(rows * 4);
    bool sorted = true;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::uint64_t left = random() % 3; left > 0; --left) {
        const auto column = static_cast<std::int64_t>(random() % 4);
        sorted = sorted && (std::ssize(columns) == bounds.back() || columns.back() < column);
        columns.push_back(column);
        expected[row * 4 + column] += 1;
      }
      bounds.push_back(std::ssize(columns));
    }
    CompressedArrays arrays = csr({rows, 4}, bounds, columns, std::vector(columns.size(), 1.0),
                                  round % 2 == 0 ? DType::Int32 : DType::Int64);
    arrays.bounds = indices_of(bounds, round % 3 == 0 ? DType::Int32 : DType::Int64);
    const Tensor tensor = Tensor::from_compressed(arrays);
    ASSERT_EQ(dense_values(tensor), expected) << round;
    ASSERT_EQ(tensor.values().data() == arrays.values.data(), sorted) << round;
  }
}

TEST(FromCompressed, RefusesBadArrays) {
  for (const DType index : {DType::Int32, DType::Int64}) {
    const auto refused = [&](const Shape& bounds, const Shape& columns, const char* words) {
      return refuses(ErrorKind::Value, words,
                     [&] { Tensor::from_compressed(csr({2, 3}, bounds, columns, {1, 2}, index)); });
    };
    EXPECT_TRUE(refused({0, 1, 2}, {0, 3}, "coordinate 3 of mode 1 is outside"));
    EXPECT_TRUE(refused({0, 1, 2}, {-1, 0}, "coordinate -1 of mode 1 is outside"));
    EXPECT_TRUE(refused({0, 2, 1}, {0, 1}, "never decrease"));
    EXPECT_TRUE(refused({1, 1, 2}, {0, 1}, "must start at 0"));
    EXPECT_TRUE(refused({0, 2}, {0, 1}, "one more row pointer"));
    EXPECT_TRUE(refused({}, {0, 1}, "one more row pointer"));
    EXPECT_TRUE(refused({0, 1, 3}, {0, 1, 2}, "promise 3 entries"));
  }
}

TEST(FromCompressed, FindsOneBadIndexAmongMany) {
  const testing::ScopedThreads threads(3);
  const Tensor good = random_tensor({1000, 1000}, DType::Float64, 3, 0.3);
  const Level& level = good.pattern()->levels[1];
  const CompressedArrays arrays{good.shape(),      false,        level.bounds,
                                level.coordinates, good.dtype(), good.values()};
  for (const std::int64_t at : {0, 150000, 299999}) {
    const std::int32_t kept = std::exchange(level.coordinates.buffer.as<std::int32_t>()[at], 1000);
    EXPECT_TRUE(refuses(ErrorKind::Value, "outside", [&] { Tensor::from_compressed(arrays); }));
    level.coordinates.buffer.as<std::int32_t>()[at] = kept;
  }
  EXPECT_EQ(Tensor::from_compressed(arrays).values().data(), good.values().data());
}

TEST(FromEntries, RefusesBadEntries) {
  const auto build = [](const Shape& shape, const Shape& coordinates, const Scalar& fill) {
    Tensor::from_entries(
        {shape, 2, {indices_of(coordinates)}, DType::Int8, buffer_of<std::int8_t>({1, 2})},
        std::nullopt, fill);
  };
  EXPECT_TRUE(refuses(ErrorKind::Value, "entry 1: coordinate 5", [&] { build({5}, {0, 5}, 0); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "1 coordinates for 2", [&] { build({5}, {0}, 0); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "needs 2", [&] { build({5, 5}, {0, 1}, 0); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "negative", [&] { build({-5}, {0, 1}, 0); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "the fill 0.5", [&] { build({5}, {0, 1}, 0.5); }));
}

}  // namespace
}  // namespace fibril
