// The entry points that need no kernel of the caller's.

#include "api/options.hpp"
#include "base/fail.hpp"
#include "fibril/fibril.hpp"
#include "lang/interpreter.hpp"
#include "lang/stages.hpp"

namespace fibril {

std::string_view version() {
  return FIBRIL_VERSION;
}

Tensor compute(std::string_view program, const Operands& operands, const Options& options) {
  return cached_kernel(program, api::names_of(operands), options)(operands);
}

Tensor einsum(std::string_view subscripts, std::span<const Tensor> operands,
              const Options& options) {
  std::vector<Shape> shapes;
  Operands named;
  for (const Tensor& operand : operands) {
    named.emplace(einsum_operand_name(shapes.size()), operand);
    shapes.push_back(operand.shape());
  }
  Options own = options;
  own.format = own.format.value_or(std::string(api::kAnyOrder));
  return compute(einsum_program(subscripts, shapes), named, own);
}

std::vector<Tensor> interpret(std::string_view text, const Operands& operands,
                              const Options& options) {
  const auto [program, request, inputs, checked] = api::Job(text, operands, options);
  const std::vector<Tensor> statements = lang::interpret(program, checked, inputs);
  std::vector<Tensor> results;
  results.reserve(request.outputs.size());
  for (const int output : request.outputs) {
    results.push_back(statements[program.tensors[output].statement]);
  }
  return results;
}

BlockProgram split_in_blocks(std::string_view text, const Operands& operands,
                             const std::map<std::string, Grid>& grids, const Options& options) {
  const auto [program, request, inputs, checked] = api::Job(text, operands, options);
  BlockProgram split{lang::split_in_stages(program, checked, grids),
                     api::tensor_names(program, request.outputs)};
  for (const lang::Assumption& assumption : checked.assumptions) {
    if (assumption.about == lang::Assumption::About::Extent) {
      if (const std::string& name = program.tensors[program.inputs[assumption.input]].name;
          grids.contains(name)) {
        fail(ErrorKind::Value, "{} states an extent, so it must be a number; compute it first",
             name);
      }
    } else if (assumption.about != lang::Assumption::About::Range) {
      split.inspected.push_back(program.tensors[program.inputs[assumption.input]].name);
    }
  }
  return split;
}

}  // namespace fibril
