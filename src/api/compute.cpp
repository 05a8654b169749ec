// The entry points that need no kernel of the caller's.

#include "api/options.hpp"
#include "fibril/fibril.hpp"
#include "lang/einsum.hpp"
#include "lang/interpreter.hpp"

namespace fibril {

std::string_view version() {
  return FIBRIL_VERSION;
}

Tensor compute(std::string_view program, const Operands& operands, const Options& options) {
  return cached_kernel(program, api::names_of(operands), options)(operands);
}

std::string einsum_program(std::string_view subscripts, std::span<const Shape> shapes) {
  return lang::einsum_program(subscripts, shapes);
}

std::string einsum_operand_name(std::size_t number) {
  return lang::einsum_operand_name(number);
}

Tensor einsum(std::string_view subscripts, std::span<const Tensor> operands,
              const Options& options) {
  std::vector<Shape> shapes;
  Operands named;
  for (const Tensor& operand : operands) {
    named.emplace(einsum_operand_name(shapes.size()), operand);
    shapes.push_back(operand.shape());
  }
  return compute(einsum_program(subscripts, shapes), named, options);
}

std::vector<Tensor> interpret(std::string_view text, const Operands& operands,
                              const Options& options) {
  const lang::Program program = lang::read_program(text, api::names_of(operands));
  const plan::Request request = api::request_of(program, options);
  const std::vector<const Tensor*> inputs =
      api::arrange(api::tensor_names(program, program.inputs), operands);
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input] == nullptr) {
      api::refuse_missing(program, input);
    }
  }
  const std::vector<Tensor> statements =
      lang::interpret(program, lang::check(program, inputs, api::checks_of(options)), inputs);
  std::vector<Tensor> results;
  results.reserve(request.outputs.size());
  for (const int output : request.outputs) {
    results.push_back(statements[program.tensors[output].statement]);
  }
  return results;
}

}  // namespace fibril
