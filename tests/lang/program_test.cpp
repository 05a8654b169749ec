#include "lang/program.hpp"

#include <gtest/gtest.h>

#include "lang/check.hpp"
#include "support/refusals.hpp"

namespace fibril::lang {
namespace {

using testing::refuses;

/// The last statement's right side, with its sums written out.
std::string explicit_form(std::string_view text) {
  const Program program = read_program(text);
  return print(program.statements.back().body, program);
}

Shape result_shape(std::string_view text, const std::vector<Shape>& shapes) {
  const Program program = read_program(text);
  std::vector<Tensor> tensors;
  std::vector<const Tensor*> operands;
  tensors.reserve(shapes.size());
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    operands.push_back(&tensors.emplace_back(Tensor::full(shape, 1.0)));
  }
  return check(program, operands, {}).shapes[program.statements.back().tensor];
}

TEST(Parser, FollowsPythonsPrecedence) {
  EXPECT_EQ(explicit_form("s = -a ** -b * c"), "-a ** (-b) * c");
  EXPECT_EQ(explicit_form("s = a ** b ** c"), "a ** (b ** c)");
  EXPECT_EQ(explicit_form("s = (a - b) - (c - d)"), "a - b - (c - d)");
  EXPECT_EQ(explicit_form("s = (a | (b & (c << (d + e))))"), "a | b & c << d + e");
}

TEST(Parser, PointsAtWhatItRefuses) {
  EXPECT_TRUE(refuses(ErrorKind::Value, "\n  y(i) = x(i) ^ 2\n              ^",
                      [] { read_program("a = 1\ny(i) = x(i) ^ 2"); }));
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "needs parentheses", [] { read_program("s = a < b & c"); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "nested over",
                      [] { read_program("s = " + std::string(100000, '(')); }));
}

TEST(ImplicitSums, GoWhereTheRuleSays) {
  EXPECT_EQ(explicit_form("y(i) = A(i,j) * x(j) + b(i)"), "sum(j, A(i,j) * x(j)) + b(i)");
  EXPECT_EQ(explicit_form("y(i) = m(i) * (A(i,j) + b(i))"), "m(i) * (sum(j, A(i,j)) + b(i))");
  EXPECT_EQ(explicit_form("y(i) = -A(i,j) / d(i)"), "-sum(j, A(i,j)) / d(i)");
  EXPECT_EQ(explicit_form("y(i) = (A(i,j) + b(i)) * x(j)"), "sum(j, (A(i,j) + b(i)) * x(j))");
  EXPECT_EQ(explicit_form("s = max(i, A(i,j) * x(j))"), "max(i, sum(j, A(i,j) * x(j)))");
}

TEST(ImplicitSums, ShowBothSpellingsWhenAmbiguous) {
  EXPECT_TRUE(refuses(ErrorKind::Value, "write sum(j, exp(A(i,j)))\n   or exp(sum(j, A(i,j)))",
                      [] { read_program("y(i) = exp(A(i,j))"); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "uses it twice",
                      [] { read_program("s = (b(i) - A(i,j)*x(j)) * (b(i) - A(i,j)*x(j))"); }));
}

TEST(ImplicitSums, DoNotMistakeAScalarForAnIndex) {
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "write m()", [] { read_program("m = n; y(i:3) = x(i+m)"); }));
}

TEST(Extents, FollowTheReads) {
  EXPECT_EQ(result_shape("d(i) = x(i+1) - x(i)", {{10}}), Shape{9});
  EXPECT_EQ(result_shape("o(p) = x(2*p+r) * w(r)", {{10}, {3}}), Shape{4});
  EXPECT_EQ(result_shape("o(y) = a(y//2)", {{5}}), Shape{10});
  EXPECT_EQ(result_shape("o(y:2*size(a,0)+1) = a(y-1)", {{5}}), Shape{11});
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "falls below 0", [] { result_shape("d(i) = x(i-1)", {{4}}); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "can pass 2^63",
                      [] { result_shape("y(i:2**62) = x(4*i)", {{4}}); }));
}

}  // namespace
}  // namespace fibril::lang
