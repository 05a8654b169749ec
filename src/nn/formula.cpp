#include "nn/formula.hpp"

#include <algorithm>

namespace fibril::nn {

const Formulas& Formulas::shared() {
  constexpr std::size_t kCapacity = 256;
  static const auto* formulas = new Formulas(kCapacity);  // may be used during exit
  return *formulas;
}

Tensor Formulas::run(const std::string& text, std::initializer_list<NamedOperand> operands,
                     const std::optional<Format>& format, const Tensor* out,
                     std::int64_t constants) const {
  const std::tuple key(text, format ? format->to_string() : "", constants);
  const auto dispatcher = dispatchers_.get(key, [&] {
    lang::Program program = lang::read_program(text);
    const plan::Request request{{program.statements.back().tensor}, format};
    return std::make_shared<cpu::Dispatcher>(std::move(program), lang::CheckOptions{}, request,
                                             cpu::host_target());
  });
  const lang::Program& program = dispatcher->program();
  std::vector<cpu::Operand> inputs;
  inputs.reserve(program.inputs.size());
  for (const int input : program.inputs) {
    const NamedOperand& operand =
        *std::ranges::find(operands, program.tensors[input].name, &NamedOperand::name);
    inputs.push_back({operand.tensor, operand.is_constant});
  }
  return dispatcher->run(inputs, std::span(&out, out == nullptr ? 0 : 1))[0];
}

}  // namespace fibril::nn
