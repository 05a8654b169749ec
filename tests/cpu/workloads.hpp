#pragma once

// A few programs that between them take each kind of runner.

#include <string>
#include <vector>

#include "cpu/runtime/dispatcher.hpp"
#include "support/tensors.hpp"

namespace fibril::testing {

struct Workload {
  std::string program;
  std::vector<Tensor> inputs;  ///< in the order in which the program first reads them
  bool first_is_constant = false;

  /// Its tasks are tiny, so that small operands are shared among threads.
  [[nodiscard]] std::unique_ptr<cpu::Dispatcher> compile() const {
    lang::Program parsed = lang::read_program(program);
    plan::Request request{{parsed.statements.back().tensor}};
    plan::Target target = cpu::host_target();
    target.task_cycles = 64;
    return std::make_unique<cpu::Dispatcher>(std::move(parsed), lang::CheckOptions(),
                                             std::move(request), target);
  }

  [[nodiscard]] Tensor run(cpu::Dispatcher& dispatcher) const {
    std::vector<cpu::Operand> operands;
    operands.reserve(inputs.size());
    for (const Tensor& input : inputs) {
      operands.push_back({&input, first_is_constant && operands.empty()});
    }
    return dispatcher.run(operands)[0];
  }
};

inline std::vector<Workload> workloads() {
  const auto dense = [](const Shape& shape) { return random_tensor(shape, DType::Float32, 1); };
  const Tensor sparse = random_tensor({40, 40}, DType::Float32, 2, 0.2).as_format("csr");
  const Tensor wide = random_tensor({40, 1 << 25}, DType::Float32, 3, 1e-7).as_format("csr");
  return {{"y(i) = A(i,j) * x(j)", {sparse, dense({40})}, true},
          {"y(j) = A(i,j) * x(i)", {sparse, dense({40})}},
          {"C(i,k) = A(i,j) * B(j,k)", {sparse, sparse}},
          {"C(i,k) = A(i,j) * B(j,k)", {sparse, wide}},
          {"C(i,k) = A(i,j) * B(j,k)", {dense({48, 48}), dense({48, 48})}},
          {"h(t) = a(t) * h(t-1) + a(t)", {dense({40'000})}},
          {"b(y,x) = I(y,x) + I(y,x+1)\nc(y,x) = b(y,x) + b(y+1,x)", {dense({80, 80})}}};
}

}  // namespace fibril::testing
