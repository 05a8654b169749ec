// Random scans against a plain loop, on every vector unit, with chunks so short that threads relay.

#include "scan/direct.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "base/arithmetic.hpp"
#include "base/pages.hpp"
#include "base/system.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"

namespace fibril::scan {
namespace {

using testing::Dice;

/// Values of a shape, in any layout, ending at a guard page.
struct Values {
  Values(const Shape& shape, DType type, bool may_repeat, Dice& dice, FunctionRef<Scalar()> draw)
      : dtype(type), strides(shape.size()) {
    std::vector<int> modes(shape.size());
    std::iota(modes.rbegin(), modes.rend(), 0);
    std::int64_t items = 1;
    std::int64_t origin = 0;
    for (const int mode : dice.one_in(5) ? dice.shuffled(modes) : modes) {
      const std::int64_t stride =
          may_repeat && dice.one_in(8) ? 0 : items * (dice.one_in(10) ? 2 : 1);
      strides[mode] = dice.one_in(10) ? -stride : stride;
      origin += strides[mode] < 0 ? stride * (shape[mode] - 1) : 0;
      items += stride * (shape[mode] - 1);
    }
    buffer = map_guarded_block(items * size_of(dtype), size_of(dtype));
    for (std::int64_t at = 0; at < items; ++at) {
      draw().cast(dtype).store(buffer.data() + at * size_of(dtype));
    }
    first = buffer.data() + origin * size_of(dtype);
  }

  [[nodiscard]] Array array() const { return {first, dtype, strides}; }
  [[nodiscard]] Scalar at(const Shape& place) const {
    return Scalar::load(dtype, first + std::inner_product(place.begin(), place.end(),
                                                          strides.begin(), std::int64_t{0}) *
                                           static_cast<std::int64_t>(size_of(dtype)));
  }

  DType dtype;
  Shape strides;
  Buffer buffer;
  std::byte* first;
};

Algebra random_algebra(Dice& dice) {
  Algebra algebra{dice.among({Rule::Plain, Rule::Segmented, Rule::Linear}), Op::Add,
                  dice.among({DType::Float32, DType::Float32, DType::Float64, DType::Int16,
                              DType::Int32, DType::UInt64, DType::Complex64})};
  if (algebra.rule != Rule::Linear && dice.one_in(2)) {
    algebra.op =
        is_complex(algebra.dtype) ? Op::Multiply : dice.among({Op::Multiply, Op::Min, Op::Max});
  }
  return algebra;
}

void check(std::uint64_t seed) {
  Dice dice(seed);
  const Algebra algebra = random_algebra(dice);
  const DType dtype = algebra.dtype;
  Shape shape(dice.between(1, 4));
  for (std::int64_t& extent : shape) {
    extent = dice.between(1, shape.size() > 2 ? 4 : dice.among({3, 90}));
  }
  const int axis = dice.below(shape.size());
  shape[axis] = dice.between(1, shape.size() == 1 ? 900 : 70);
  // Whole numbers, and factors of size 1 or 0, so that every grouping is exact.
  const auto unit = [&] {
    return is_complex(dtype) && dice.one_in(3) ? Scalar(std::complex(0.0, 1.0))
                                               : Scalar(dice.one_in(60) ? 0 : dice.among({-1, 1}));
  };
  const bool has_specials = is_float(dtype) && dice.one_in(4);
  const auto number = [&] {
    if (has_specials && dice.one_in(150)) {
      return Scalar(dice.among({INFINITY, -INFINITY, NAN}));
    }
    return algebra.op == Op::Multiply ? unit() : Scalar(dice.between(-9, 9));
  };
  const Values terms(shape, dice.one_in(6) ? DType::Int8 : dtype, true, dice, number);
  const Values links(shape, algebra.link_type(), true, dice, [&] {
    return algebra.rule == Rule::Linear ? unit() : Scalar(dice.one_in(25));
  });
  const Values initial(shape, dtype, true, dice, number);
  const Values out(shape, dtype, false, dice, number);
  const bool has_initial = dice.one_in(3);
  const Request request{algebra,
                        shape,
                        axis,
                        terms.array(),
                        algebra.rule == Rule::Plain ? Array() : links.array(),
                        has_initial ? initial.array() : Array(),
                        out.array(),
                        dice.one_in(3),
                        dice.one_in(3)};
  const testing::ScopedThreads threads(dice.among({1, 2, 5}));
  run(request, vector_units()[dice.below(4)], {8, dice.among({128, 1024, 65536})});

  const Scalar identity = identity_of(algebra.op, dtype);
  for (std::int64_t line = 0; line < saturating_product(shape) / shape[axis]; ++line) {
    Shape place(shape.size());
    for (std::int64_t mode = 0, rest = line; mode < std::ssize(shape); ++mode) {
      place[mode] = mode == axis ? 0 : std::exchange(rest, rest / shape[mode]) % shape[mode];
    }
    Scalar state = has_initial ? initial.at(place) : identity;
    for (std::int64_t step = 0; step < shape[axis]; ++step) {
      place[axis] = request.reverse ? shape[axis] - 1 - step : step;
      const Scalar before =
          algebra.rule == Rule::Segmented && !links.at(place).is_zero() ? identity : state;
      state = combine(
          algebra.op,
          algebra.rule == Rule::Linear ? combine(Op::Multiply, links.at(place), before) : before,
          terms.at(place).cast(dtype));
      const Scalar& expected = request.exclusive ? before : state;
      ASSERT_TRUE(out.at(place).same_value(expected))
          << "line " << line << ", step " << step << " of " << describe_shape(shape) << " is "
          << out.at(place).to_string() << ", not " << expected.to_string();
    }
  }
}

TEST(Direct, MatchesAPlainLoop) {
  const std::uint64_t cases = std::stoull(environment("FIBRIL_CASES").value_or("300"));
  for (std::uint64_t seed = 0; seed < cases && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    check(seed);
  }
}

}  // namespace
}  // namespace fibril::scan
