#include "cpu/runtime/repeated_call.hpp"

#include <gtest/gtest.h>

#include "support/tensors.hpp"
#include "tensor/views.hpp"

namespace fibril::testing {
namespace {

constexpr std::int64_t kRuns = 4;

cpu::Dispatcher dispatcher_of(std::string_view text, const plan::Target& target) {
  lang::Program program = lang::read_program(text);
  const plan::Request request{{program.statements.back().tensor}};
  return {std::move(program), {}, request, target};
}

/// Feeds each run's result to the next, and compares with ordinary calls. Integers in float64 stay
/// exact, whatever the order of the sums.
void check_loop(std::string_view text, std::int64_t rows, std::int64_t width) {
  SCOPED_TRACE(std::string(text) + " on " + describe_shape(Shape{rows, width}));
  const auto draw = [](const Shape& shape, std::uint64_t seed) {
    return random_tensor(shape, DType::Int32, seed).as_type(DType::Float64);
  };
  const Tensor weights = draw({width, width}, 1);
  const Tensor states = draw({(kRuns + 1) * rows, width}, 2);
  const auto state = [&](std::int64_t run) {
    return slice(states, 0, run * rows, (run + 1) * rows);
  };

  cpu::Dispatcher repeating = dispatcher_of(text, cpu::repeating_target());
  cpu::Repacked store;
  cpu::RepeatedCall call(
      repeating,
      {{state(0), rows * width}, {.first = weights, .store = &store}, {state(1), rows * width}});
  call.run();
  call.rewind();
  cpu::Dispatcher plain = dispatcher_of(text, cpu::host_target());
  Tensor expected = state(0).clone();
  for (std::int64_t run = 1; run <= kRuns; ++run) {
    call.run();
    expected = plain.run(std::array<cpu::Operand, 2>{{{&expected, false}, {&weights, false}}})[0];
    ASSERT_EQ(dense_values(state(run)), dense_values(expected)) << "run " << run;
  }
}

TEST(RepeatedCall, MatchesOrdinaryCalls) {
  const ScopedThreads threads(3);
  for (const char* text : {
           "Y(n,k) = X(n,k) + sum(c, X(n,c) * W(k,c))",                      // a product
           "Y(n,k) = 2 * X(n,k) - W(0,k)",                                   // a nest
           "m(n) = max(c, X(n,c)); Y(n,k) = m(n) * W(0,k) - m(n) - X(n,k)",  // several steps
       }) {
    for (const auto& [rows, width] : {std::pair(1, 1), {1, 300}, {2, 70}, {45, 130}}) {
      check_loop(text, rows, width);
    }
  }
}

}  // namespace
}  // namespace fibril::testing
