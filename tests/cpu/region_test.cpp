// Regions with tiny tiles against the interpreter, at random sizes, strides and thread counts.

#include <gtest/gtest.h>

#include <list>

#include "base/system.hpp"
#include "cpu/runtime/costs.hpp"
#include "cpu/runtime/dispatcher.hpp"
#include "lang/interpreter.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"

namespace fibril::testing {
namespace {

struct Tiled {
  std::string program;
  std::vector<std::string> modes;  ///< by input: a letter for each extent, after ? for a mask of
                                   ///< bools or ! for one of -inf
  int outputs = 1;                 ///< the last statements
};

const std::vector<Tiled>& tiled_programs() {
  const std::string softmax =
      "m(h,i) = max(j, S(h,i,j)); E(h,i,j) = exp(S(h,i,j) - m(h,i)); l(h,i) = E(h,i,j);"
      "O(h,i,e) = sum(j, E(h,i,j) * V(h,j,e)) / l(h,i)";
  static const std::vector<Tiled> kPrograms{
      {"S(h,i,j) = Q(h,i,d) * K(h,j,d);" + softmax, {"hid", "hjd", "hje"}},
      {"S(h,i,j) = where(index(j) <= index(i), sum(d, Q(h,i,d) * K(h,j,d)), -inf);" + softmax,
       {"hid", "hjd", "hje"}},
      {"S(h,i,j) = X(h,i,d) * X(h,j,d) + index(h) * index(j) / size(X,1);" + softmax,
       {"hid", "hie"},
       2},
      {"m(i) = X(i,j) / size(X,1); v(i) = sum(j, (X(i,j) - m(i))**2);"
       "Y(i,j) = (X(i,j) - m(i)) / sqrt(v(i) + 1) * g(j)",
       {"ij", "j"},
       3},
      {"m(j) = max(i, X(i,j)); s(j) = sum(i, X(i,j) - m(j)); Y(j,i) = X(i,j) * m(j) + s(j)",
       {"ij"}},
      {"D(i,c) = sum(k, (X(i,k) - C(c,k))**2); m(i) = min(c, D(i,c));"
       "a(i) = min(c, where(D(i,c) == m(i), index(c) + index(i), 99))",
       {"id", "jd"}},
      {"h(t,d,n) = a(t,d) * A(d,n) * h(t-1,d,n) + B(t,n); y(t,d) = h(t,d,n) * C(t,n)",
       {"ij", "jd", "id", "id"}},
      {"c(i,j) = cumsum(j, X(i,j)); m(i) = max(j, c(i,j)); Y(i,j) = c(i,j) / m(i)", {"ij"}},
      {"c(i,j,k) = cumsum(i, X(i,j,k)); m(j,k) = max(i, c(i,j,k)); Y(i,j,k) = c(i,j,k) / m(j,k)",
       {"ijh"}},
      {"c(i,j) = a(i,j) * c(i-1,j) + b(j); d(i,j) = 0.5 * d(i-1,j) + c(i,j); Y(i,j) = d(i,j) * "
       "c(i,j)",
       {"ij", "j"},
       2},
      {"c(i,j) = a(i,j) * c(i,j-1) + 1; d(i,j) = 0.5 * d(i-1,j) + c(i,j); Y(i,j) = d(i,j) * c(i,j)",
       {"ij"}},
      {"S(h,i,j) = where(abs(index(i) - index(j)) > 3, -inf, sum(d, Q(h,i,d) * K(h,j,d))) * 0.5;" +
           softmax,
       {"hid", "hjd", "hje"}},
      {"D(h,i,j) = Q(h,i,d) * K(h,j,d); g(i) = int32(3 * x(i)) + index(i) // 9;"
       "S(h,i,j) = where((g(i) == g(j)) & (index(j) >= 2), D(h,i,j), -inf) + x(j);" +
           softmax,
       {"hid", "hid", "i", "hie"}},
      {"S(i,j) = where(index(j) < index(i) - 2, sum(d, Q(i,d) * K(j,d)), 0); l(i) = S(i,j);"
       "O(i,e) = sum(j, S(i,j) * V(j,e)) * l(i)",
       {"id", "jd", "je"}},
      {"S(i,j) = where(index(j) < index(i), X(i,j), 0); l(i) = sum(j, exp(S(i,j))); m(i) = min(j, "
       "S(i,j));"
       "O(i,e) = sum(j, S(i,j) * V(j,e)) * l(i) + m(i)",
       {"ij", "je"}},
      {"S(h,i,j) = where(M(i,j), sum(d, Q(h,i,d) * K(h,j,d)), -inf);" + softmax,
       {"?ij", "hid", "hjd", "hje"}},
      {"S(h,i,j) = where(M(j,i) & (index(j) > 1), sum(d, Q(h,i,d) * K(h,j,d)), -inf);" + softmax,
       {"?ji", "hid", "hjd", "hje"}},
      {"S(h,i,j) = where(M(i,j) == -inf, -inf, sum(d, Q(h,i,d) * K(h,j,d)) + M(i,j));" + softmax,
       {"!ij", "hid", "hjd", "hje"},
       2},
      {"S(h,i,j) = Q(h,i,d) * K(j,d); E(h,i,j) = exp(S(h,i,j) - max(k, S(h,i,k)));"
       "P(h,i,j) = E(h,i,j) / sum(k, E(h,i,k)); O(h,e,i) = P(h,i,j) * V(j,e)",
       {"hid", "jd", "je"}},
      {"S(i,j) = -sum(d, abs(Q(i,d) - K(j,d))) * 30; m(i) = max(j, S(i,j));"
       "y(i) = m(i) + log(sum(j, exp(S(i,j) - m(i)) * (w(j) + 1)))",
       {"id", "jd", "j"},
       2},
      {"S(i,j) = Q(i,d) * K(j,d); m(i) = max(j, S(i,j)); y(i) = sum(j, exp(2 * S(i,j) - m(i)))",
       {"id", "jd"}},
      {"h(b,t,d,n) = a(b,t,d) * A(d,n) * where(index(t) == 0, s(b,d,n), h(b,t-1,d,n)) + B(b,t,n);"
       "y(b,t,d) = tanh(sum(n, h(b,t,d,n) * C(b,t,n))) + a(b,t,d); z(d,b,n) = 2 * "
       "h(b,size(h,1)-1,d,n)",
       {"hij", "jd", "hjd", "hid", "hid"},
       2},
      {"h(t,d,n) = A(d,n) * where(index(t) > 0, h(t-1,d,n), s(n)) + B(t,n); y(d,t) = max(n, "
       "h(t,d,n))",
       {"jd", "d", "id"}},
      {"h(t,d,n) = A(d,n) * h(t-1,d,n) + B(t,n); y(t,d) = sum(n, h(t,d,n) * h(t,d,n))",
       {"jd", "id"}},
      {"H(i,h) = tanh(sum(d, X(i,d) * U(d,h))); s(i) = H(i,h); Y(i,k) = H(i,h) * V(h,k) * s(i)",
       {"id", "dj", "je"}},
      {"s(i) = X(i,j); T(i,j) = X(i,j) * s(i) * s(j); u(i) = T(i,j) * T(j,i)", {"ii"}, 2},
      {"s(i) = X(i,j); d(i,j) = X(i,j+1) - X(i,j) * s(i); r(i) = d(i,j) * d(i,j) + s(i)", {"ij"}},
      {"s(i) = X(i,j); d(i,j) = X(i+1,j) * s(i) * s(i+1); r(i) = d(i,j) * d(i,j)", {"ij"}},
  };
  return kPrograms;
}

/// Bands of open entries with a few holes, dense or sparse.
Tensor draw_mask(const Shape& shape, const Scalar& closed, Dice& dice) {
  const Tensor mask = Tensor::full(shape, closed);
  const int period = dice.between(5, 40);
  const int width = dice.between(1, period);
  for (std::int64_t at = 0; at < mask.nnz(); ++at) {
    if ((at / shape[1] / 2 + at % shape[1]) % period < width && !dice.one_in(50)) {
      Scalar(dice.between(1, 3))
          .cast(closed.dtype())
          .store(mask.values().data() + at * size_of(closed.dtype()));
    }
  }
  const std::array<std::string_view, 4> formats{"dd", "dd:1,0", "csr", "bsr(2,3)"};
  return mask.with_fill(closed).as_format(formats[dice.below(formats.size())]);
}

/// Returns the plan.
std::string check_tiled(const Tiled& tiled, Dice& dice) {
  const ScopedThreads threads(dice.between(1, 3));
  std::map<char, std::int64_t> extents{{'h', dice.between(1, 3)},
                                       {'i', dice.between(2, 70)},
                                       {'j', dice.between(2, 40)},
                                       {'d', dice.between(1, 9)},
                                       {'e', dice.between(1, 20)}};
  std::list<Tensor> held;
  std::vector<const Tensor*> tensors;
  std::vector<cpu::Operand> operands;
  const DType dtype = dice.among({DType::Float32, DType::Float64});
  for (const std::string& letters : tiled.modes) {
    if (letters[0] == '?' || letters[0] == '!') {
      held.push_back(draw_mask({extents.at(letters[1]), extents.at(letters[2])},
                               letters[0] == '?' ? Scalar(false) : Scalar(-HUGE_VAL).cast(dtype),
                               dice));
      tensors.push_back(operands.emplace_back(&held.back(), dice.one_in(6)).tensor);
      continue;
    }
    Shape shape;
    Format format;
    for (const char letter : letters) {
      format.levels.push_back({LevelKind::Dense, static_cast<int>(shape.size())});
      shape.push_back(extents.at(letter));
    }
    format.levels = dice.one_in(4) ? dice.shuffled(format.levels) : format.levels;
    held.push_back(random_tensor(shape, dtype, held.size() + 1).as_format(format));
    tensors.push_back(operands.emplace_back(&held.back(), dice.one_in(6)).tensor);
  }
  const lang::Program program = lang::read_program(tiled.program);
  plan::Request request;
  for (const lang::Statement& statement : std::span(program.statements).last(tiled.outputs)) {
    request.outputs.push_back(statement.tensor);
  }
  const plan::Target target{.unit = vector_units()[dice.below(vector_units().size())],
                            .tile_bytes = dice.among({16, 128, 1024}),
                            .least_tile = dice.among({1, 5, 16}),
                            .repeated_read_weight = 0,
                            .task_cycles = 50,
                            .step_cycles = 4,
                            .product_cycles = dice.among({-1e9, 300.0}),
                            .costs = cpu::kCosts};
  cpu::Dispatcher dispatcher(program, {}, request, target);
  std::string plan = dispatcher.explain(operands, Stage::Plan);
  const std::vector<Tensor> results = dispatcher.run(operands);
  const std::vector<Tensor> all =
      lang::interpret(program, lang::check(program, tensors, {}), tensors);
  for (int output = 0; output < tiled.outputs; ++output) {
    const double tolerance = dtype == DType::Float32 ? 1e-4 : 1e-9;
    const auto is_close = [&](double got, double right) {
      return Scalar(got).same_value(right) ||
             std::abs(got - right) <= tolerance * (1 + std::abs(right));
    };
    EXPECT_TRUE(std::ranges::equal(dense_values(results[output]),
                                   dense_values(all[all.size() - tiled.outputs + output]),
                                   is_close))
        << plan;
  }
  return plan;
}

TEST(Regions, GiveTheValuesOfTheInterpreter) {
  const std::uint64_t cases = std::stoull(environment("FIBRIL_REGIONS").value_or("168"));
  std::map<std::string, std::uint64_t> seen{
      {"a region", 0}, {"skips", 0}, {"carries", 0}, {"on the way", 0}, {"no other step", 0}};
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Tiled& tiled = tiled_programs()[seed % tiled_programs().size()];
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + tiled.program);
    Dice dice(seed);
    const std::string plan = check_tiled(tiled, dice);
    for (auto& [words, count] : seen) {
      count += plan.find(words) != std::string::npos ? 1 : 0;
    }
  }
  EXPECT_GT(seen["a region"], cases / 2);
  EXPECT_GT(seen["skips"], cases / 20);
  EXPECT_GT(seen["carries"], cases / 40);
  EXPECT_GT(seen["on the way"], cases / 20);
  EXPECT_GT(seen["no other step"], cases / 60);
}

}  // namespace
}  // namespace fibril::testing
