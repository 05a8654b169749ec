#include <fmt/core.h>
#include <gtest/gtest.h>

#include "fibril/fibril.hpp"
#include "jit/jit.hpp"
#include "support/refusals.hpp"
#include "support/tensors.hpp"

namespace fibril {
namespace {

using testing::dense_values;
using testing::refuses;

Tensor sparse(std::int64_t size, double per_row, std::uint64_t seed) {
  return random_tensor({size, size}, DType::Float64, seed, per_row / static_cast<double>(size));
}

Tensor dense(const Shape& shape) {
  return random_tensor(shape, DType::Float64, 0);
}

::testing::AssertionResult plan_says(std::string_view words, std::string_view program,
                                     const Operands& operands, const Options& options = {}) {
  const std::string plan = compile(program, operands, options).explain();
  return plan.find(words) != std::string::npos ? ::testing::AssertionSuccess()
                                               : ::testing::AssertionFailure() << plan;
}

TEST(Kernel, TakesNewOperandsAndAnOverlappingOut) {
  const Tensor a = Tensor::dense<double>({2, 2}, {0, 2, 3, 0}).as_format("csr");
  const Tensor x = Tensor::dense<double>({2}, {1, 10});
  const Kernel kernel = compile("y(i) = A(i,j) * x(j)", {{"A", a}, {"x", x}}, {.constant = {"A"}});
  EXPECT_EQ(dense_values(kernel()), (std::vector<double>{20, 3}));
  EXPECT_EQ(dense_values(kernel({{"x", Tensor::dense<float>({2}, {1, 1})}})),
            (std::vector<double>{2, 3}));
  kernel({}, x);
  EXPECT_EQ(dense_values(x), (std::vector<double>{20, 3}));
  EXPECT_TRUE(refuses(ErrorKind::Value, "z is not an input", [&] { kernel({{"z", x}}); }));
}

TEST(Kernel, NeitherPlansNorCompilesAgainForOtherValues) {
  const Kernel kernel =
      compile("y(i) = a * A(i,j) * x(j) + b", {{"A", sparse(3000, 5, 1)}, {"x", dense({3000})}});
  kernel({{"a", Tensor::number(0.5)}, {"b", Tensor::number(1.5)}});
  const double seconds = kernel.compile_seconds();
  kernel({{"a", Tensor::number(2.0)}, {"b", Tensor::number(3.0)}, {"x", dense({3000})}});
  EXPECT_EQ(kernel.compile_seconds(), seconds);
}

TEST(Kernel, MultipliesInTheOrderWrittenOutsideReductions) {
  const Tensor y = compute("y(i) = x(i) * t * t",
                           {{"x", Tensor::full({2}, 0x1p-900)}, {"t", Tensor::number(0x1p600)}});
  EXPECT_EQ(dense_values(y), std::vector<double>(2, 0x1p300));
}

TEST(Kernel, SmallSizesShareCode) {
  const auto functions = [] { return jit::counts().generated + jit::counts().loaded; };
  const std::int64_t before = functions();
  for (std::int64_t size = 2; size < 200; ++size) {
    EXPECT_EQ(
        compute("s = x(i) * x(i) * 7", {{"x", Tensor::full({size}, 2.0)}}).item().as_integer(),
        28 * size);
  }
  EXPECT_LE(functions() - before, 6);
}

TEST(Planner, MultipliesByTheVectorFirst) {
  const Operands operands{
      {"A", sparse(5000, 10, 1)}, {"B", sparse(5000, 10, 2)}, {"x", dense({5000})}};
  const char* program = "y(i) = A(i,j) * B(j,k) * x(k)";
  EXPECT_TRUE(plan_says("step 1: temp1(j) = sum(k, B(j,k) * x(k))", program, operands));
  EXPECT_TRUE(plan_says("step 1: y(i) = sum(j, sum(k, A(i,j) * B(j,k) * x(k)))", program, operands,
                        {.fuse = true}));
}

TEST(Planner, KeepsARowOfTheResultInRegisters) {
  for (const std::int64_t columns : {8, 17, 64}) {
    const Operands operands{{"A", sparse(5000, 10, 1)}, {"B", dense({5000, columns})}};
    EXPECT_FALSE(plan_says("accumulated in memory", "C(i,k) = A(i,j) * B(j,k)", operands));
    EXPECT_FALSE(plan_says("accumulated in memory", "C(i,k) = A(j,i) * B(j,k)", operands,
                           {.constant = {"A"}}));
  }
}

TEST(Planner, TransposesAnOperandThatIsStoredTheWrongWay) {
  EXPECT_TRUE(plan_says("copy B to format ds", "C(i,k) = A(i,j) * B(j,k)",
                        {{"A", sparse(5000, 10, 1)}, {"B", sparse(5000, 10, 2).as_format("csc")}}));
}

TEST(Planner, ComputesAStatementOnlyWhereItsReaderNeedsIt) {
  EXPECT_TRUE(plan_says("step 1: X(i,j) = S(i,j) * sum(k",
                        "T(i,j) = U(i,k) * U(j,k); X(i,j) = S(i,j) * T(i,j)",
                        {{"S", sparse(5000, 10, 1)}, {"U", dense({5000, 16})}}));
}

TEST(Planner, ChoosesTheWorkspaceByTheDimension) {
  const char* program = "C(i,k) = A(i,j) * A(j,k)";
  EXPECT_TRUE(plan_says("dense workspace", program, {{"A", sparse(5000, 10, 1)}}));
  EXPECT_TRUE(plan_says("hash workspace", program, {{"A", sparse(1'000'000'000'000, 1e-8, 1)}}));
}

/// With 64-bit coordinates, which every processor merges one at a time.
TEST(Planner, GallopsThroughAMuchLongerFiber) {
  const auto vector = [](double density) {
    return random_tensor({10'000'000'000}, DType::Float64, 1, density / 10);
  };
  EXPECT_TRUE(plan_says("the entries of a(i), merged with b(i)", "s = a(i) * b(i)",
                        {{"a", vector(1e-5)}, {"b", vector(1e-5)}}));
  EXPECT_TRUE(plan_says("the entries of b(i), galloping through a(i)", "s = a(i) * b(i)",
                        {{"a", vector(1e-4)}, {"b", vector(1e-5)}}));
}

TEST(Planner, RepacksAConstantMatrixUnlessItWouldBeMostlyPadding) {
  const char* program = "y(j) = A(i,j) * x(i)";
  EXPECT_TRUE(plan_says("repacked once in slices", program,
                        {{"A", sparse(5000, 10, 1)}, {"x", dense({5000})}}, {.constant = {"A"}}));
  const Tensor arrow = compute("A(i:500,j:500) = float64(index(j) == 0)", {}, {.format = "csc"});
  EXPECT_FALSE(
      plan_says("slices", program, {{"A", arrow}, {"x", dense({500})}}, {.constant = {"A"}}));
}

TEST(Planner, DoesNotExpandAChainOfResultsWithoutBound) {
  std::string program = "t0(i) = x(i)";
  Options options{.outputs = {"t0"}};
  for (int step = 1; step <= 12; ++step) {
    program += fmt::format("; t{}(i) = t{}(i)", step, step - 1);
    for (int read = 1; read < 16; ++read) {
      program += fmt::format(" + t{}(i)", step - 1);
    }
    options.outputs.push_back(fmt::format("t{}", step));
  }
  const std::vector<Tensor> results =
      compile(program, {{"x", Tensor::full({3}, 1.0)}}, options).run({});
  EXPECT_EQ(dense_values(results.back()), std::vector<double>(3, 0x1p48));
}

TEST(Planner, StoresSeveralResultsInOnePass) {
  const Operands operands{{"p", Tensor::full({100}, 2.0)}, {"q", Tensor::full({100}, 3.0)}};
  const char* program = "x(i) = p(i) + q(i); r(j) = x(j) * q(j)";
  EXPECT_TRUE(plan_says("in the same pass", program, operands, {.outputs = {"x", "r"}}));
  const std::vector<Tensor> results = compile(program, operands, {.outputs = {"r", "x"}}).run({});
  EXPECT_EQ(dense_values(results[0]), std::vector<double>(100, 15));
  EXPECT_EQ(dense_values(results[1]), std::vector<double>(100, 5));
}

}  // namespace
}  // namespace fibril
