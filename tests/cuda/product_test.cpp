#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/half.hpp"
#include "cuda/device.hpp"
#include "support/dice.hpp"

namespace fibril::cuda {
namespace {

using testing::Dice;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct Layout {
  int padding = 0;
  int offset = 0;
  bool is_transposed = false;
};

struct Case {
  int count;
  int m;
  int n;
  int k;
  DType dtype = DType::Float16;
  float alpha = 1;
  float beta = 0;
  Layout a;
  Layout b;
  Layout c;
  bool is_whole = true;  ///< small whole numbers, whose sums are exact in any order
};

/// Its padding holds `gap`.
template <class T>
struct Stack {
  Stack(int count, int rows, int columns, const Layout& layout, T gap)
      : shape{count, rows, columns},
        strides(strides_of(rows, columns, layout)),
        items(std::vector<T>(count * strides[0], gap), layout.offset) {}

  static std::vector<std::int64_t> strides_of(int rows, int columns, const Layout& layout) {
    if (layout.is_transposed) {
      return {(rows + layout.padding) * columns, 1, rows + layout.padding};
    }
    return {rows * (columns + layout.padding), columns + layout.padding, 1};
  }

  [[nodiscard]] T& at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return items.data()[batch * strides[0] + row * strides[1] + column * strides[2]];
  }

  /// Gives the items in row-major order.
  template <class Draw>
  std::vector<T> fill(Draw draw) {
    std::vector<T> drawn(shape[0] * shape[1] * shape[2]);
    for (std::int64_t item = 0; item < std::ssize(drawn); ++item) {
      drawn[item] = draw();
      at(item / shape[2] / shape[1], item / shape[2] % shape[1], item % shape[2]) = drawn[item];
    }
    return drawn;
  }

  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  device::Items<T> items;
};

std::vector<double> fill_halves(Stack<std::uint16_t>& stack, const Case& given, Dice& dice) {
  std::vector<double> values;
  for (const std::uint16_t bits : stack.fill([&] {
         return encode_half(given.dtype,
                            given.is_whole ? dice.between(-8, 8) : dice.between(-999, 999) / 777.0);
       })) {
    values.push_back(decode_half(given.dtype, bits));
  }
  return values;
}

void check(const Case& given) {
  constexpr float kMark = 0.125F;
  const int m = given.m;
  const int n = given.n;
  const int k = given.k;
  SCOPED_TRACE(::testing::Message() << given.count << " of " << m << " x " << n << " x " << k);
  Dice dice(m + n + k);
  Stack<std::uint16_t> as(given.count, m, k, given.a, encode_half(given.dtype, kNan));
  Stack<std::uint16_t> bs(given.count, k, n, given.b, encode_half(given.dtype, kNan));
  Stack<float> c(1, m, n, given.c, kMark);
  const std::vector<double> left = fill_halves(as, given, dice);
  const std::vector<double> right = fill_halves(bs, given, dice);
  const std::vector<float> old =
      c.fill([&] { return given.beta == 0 ? kNan : static_cast<float>(dice.between(-9, 9)); });

  device::brgemm({as.items.data(), given.dtype, as.shape, as.strides},
                 {bs.items.data(), given.dtype, bs.shape, bs.strides},
                 {c.items.data(), DType::Float32, {m, n}, {c.strides[1], c.strides[2]}},
                 given.alpha, given.beta);

  for (int entry = 0; entry < m * n; ++entry) {
    const int row = entry / n;
    const int column = entry % n;
    double sum = 0;
    double sizes = 0;
    for (int term = 0; term < given.count * k; ++term) {
      const double product = left[(term / k * m + row) * k + term % k] * right[term * n + column];
      sum += product;
      sizes += std::abs(product);
    }
    const double expected = given.alpha * sum + (given.beta == 0 ? 0 : given.beta * old[entry]);
    const double tolerance = given.is_whole ? 0 : given.count * k * 0x1p-23 * sizes;
    ASSERT_NEAR(c.at(0, row, column), expected, tolerance) << "at " << row << ", " << column;
    c.at(0, row, column) = kMark;
  }
  const std::vector<float> rest = c.items.read();
  EXPECT_EQ(std::ranges::count(rest, kMark), std::ssize(rest)) << "the padding of C has changed";
}

TEST(Product, AnyShapeLayoutAndFactors) {
  Dice dice(3);
  const auto size = [&] { return dice.among({1, 7, 8, 16, 17, 32, 33, 65}); };
  const auto layout = [&] {
    return Layout{dice.among({0, 0, 1, 8}), dice.among({0, 0, 1, 4}), dice.one_in(4)};
  };
  for (int round = 0; round < (device::is_gpu() ? 1000 : 24); ++round) {
    check({dice.between(1, 3), size(), size(), size(),
           dice.among({DType::Float16, DType::BFloat16}), dice.among({1.0F, -0.5F, 0.0F}),
           dice.among({0.0F, 1.0F, -2.0F}), layout(), layout(), layout()});
  }
}

TEST(Product, LargeTiles) {
  // On a GPU it takes a tile for each multiprocessor.
  const int side = device::is_gpu() ? 2048 : 128;
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    check({.count = 1, .m = side + 3, .n = side + 8, .k = 72, .dtype = dtype, .beta = 1});
  }
}

TEST(Product, SumsHaveThePrecisionOfFloat32) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    check({.count = 3, .m = 20, .n = 24, .k = 50, .dtype = dtype, .is_whole = false});
  }
}

TEST(Product, DeepSumsDoNotDrift) {
  const std::int64_t count = device::is_gpu() ? 20000 : 300;
  const std::uint16_t bits = encode_half(DType::Float16, 0.7);
  const device::Items<std::uint16_t> item(std::vector{bits});
  const device::Items<float> c(std::vector{kNan});
  device::brgemm({item.data(), DType::Float16, {count, 1, 64}, {0, 0, 0}},
                 {item.data(), DType::Float16, {count, 64, 1}, {0, 0, 0}},
                 {c.data(), DType::Float32, {1, 1}}, 1, 0);
  const double exact =
      std::pow(decode_half(DType::Float16, bits), 2) * 64 * static_cast<double>(count);
  EXPECT_NEAR(c.read()[0], exact, 1e-4 * exact);
  for (const int k : {1024, 1025, 1057, 2049}) {
    check({.count = 1, .m = 17, .n = 9, .k = k, .beta = 1});
  }
}

TEST(Product, EmptySumsOnlyScale) {
  check({.count = 0, .m = 5, .n = 6, .k = 7, .beta = 2});
  check({.count = 2, .m = 5, .n = 6, .k = 0, .beta = 0});
  check({.count = 2, .m = 0, .n = 6, .k = 7});
}

TEST(Product, StridesMayBeZeroOrNegative) {
  const auto half = [](double value) { return encode_half(DType::Float16, value); };
  const device::Items<std::uint16_t> items({half(1), half(2), half(3)});
  const device::Items<float> c({kNan, kNan, kNan});
  device::brgemm({items.data() + 2, DType::Float16, {2, 3, 1}, {0, -1, 1}},
                 {items.data(), DType::Float16, {2, 1, 1}}, {c.data(), DType::Float32, {3, 1}}, 1,
                 0);
  EXPECT_EQ(c.read(), (std::vector<float>{9, 6, 3}));
}

}  // namespace
}  // namespace fibril::cuda
