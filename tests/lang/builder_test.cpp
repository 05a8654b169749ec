#include "fibril/builder.hpp"

#include <gtest/gtest.h>

#include "lang/check.hpp"
#include "lang/interpreter.hpp"
#include "support/refusals.hpp"

namespace fibril::builder {
namespace {

TEST(Builder, SplicesListsAndStatesExtents) {
  const Index n("n");
  const Index r("r");
  const std::vector<Index> pixel{Index("p"), Index("q")};
  const Symbol x("x");
  Builder builder;
  const Symbol y = builder.define("y", {n.below(x.size(0) - 1), pixel},
                                  sum(r.below(2), x(n + r, pixel, 0) * -2) / n);
  builder.define("top", {}, reduce("max", {n, pixel}, cast(DType::Int8, y(n, pixel))));
  EXPECT_EQ(builder.program(),
            "y(n:size(x,0) - 1,p,q) = sum(r:2, x(n + r,p,q,0) * -2) / index(n)\n"
            "top = max(n, p, q, int8(y(n,p,q)))\n");
}

TEST(Builder, MakesAProgramThatRuns) {
  const Index i("i");
  const Index r("r");
  const Symbol x("x");
  Builder builder;
  const Symbol y = builder.define("y", i.below(x.size(0)), sum(r, x(i + r - 1) * Symbol("w")(r)));
  builder.define("top", {}, reduce("max", i, call("abs", y(i))));
  const lang::Program program = lang::read_program(builder.program());
  const Tensor signal = Tensor::dense<double>({3}, {1, 2, 8});
  const Tensor taps = Tensor::dense<double>({2}, {1, -1});
  const std::vector<const Tensor*> inputs{&signal, &taps};
  EXPECT_EQ(interpret(program, check(program, inputs, {}), inputs).back().item().as_real(), 6);
}

TEST(Builder, RefusesWhatIsNoName) {
  using testing::refuses;
  EXPECT_TRUE(refuses(ErrorKind::Value, "is not a name", [] { Symbol("x) + y(i"); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "is not a name", [] { Index("\xff"); }));
  EXPECT_EQ(Builder().fresh("\xff.0"), "__0");
}

}  // namespace
}  // namespace fibril::builder
