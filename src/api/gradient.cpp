#include "fibril/gradient.hpp"

#include <algorithm>

#include "api/options.hpp"
#include "base/fail.hpp"
#include "lang/gradient.hpp"

namespace fibril {
namespace {

/// A statement this many times as large as all the operands is one that the planner never stores.
constexpr double kSavedGrowth = 16;

int input_named(const lang::Program& program, const lang::Checked& checked,
                const std::string& name) {
  const auto found = std::ranges::find(program.tensors, name, &lang::Symbol::name);
  if (found == program.tensors.end() || found->statement >= 0) {
    fail(ErrorKind::Value, "a gradient is asked for {}, which is not an input of the program",
         name);
  }
  const auto tensor = static_cast<int>(found - program.tensors.begin());
  if (const DType dtype = checked.tensors[tensor].dtype; !is_float(dtype)) {
    fail(ErrorKind::Type, "{} is {}; only real floating-point operands have gradients", name,
         name_of(dtype));
  }
  return tensor;
}

/// The entries of `values` at those that `operand` stores.
Tensor gather(const Tensor& values, const Tensor& operand) {
  Entries entries = operand.to_entries();
  std::vector<double> found(entries.count);
  Shape place(operand.rank());
  for (std::int64_t entry = 0; entry < entries.count; ++entry) {
    for (int mode = 0; mode < operand.rank(); ++mode) {
      place[mode] = entries.coordinates[mode][entry];
    }
    found[entry] = values.at(place).as_real();
  }
  entries.values = Tensor::dense({entries.count}, found).as_type(operand.dtype()).values();
  return Tensor::from_entries(entries, operand.format());
}

}  // namespace

Gradient gradient(std::string_view text, const Operands& operands,
                  const std::vector<std::string>& wrt, const Options& options) {
  if (wrt.empty() || options.outputs.size() > 1 || options.dtype) {
    fail(ErrorKind::Value, "a gradient needs {}",
         wrt.empty()     ? "at least one floating-point operand to differentiate"
         : options.dtype ? "casts in the program, in place of the dtype option"
                         : "one result, and outputs names several");
  }
  const auto [program, request, inputs, checked] = api::Job(text, operands, options);
  double entries = 0;
  for (const Tensor* input : inputs) {
    entries += static_cast<double>(input->nnz());
  }
  std::vector<int> chosen;
  for (const std::string& name : wrt) {
    if (std::ranges::count(wrt, name) > 1) {
      fail(ErrorKind::Value, "a gradient is asked for {} twice", name);
    }
    chosen.push_back(input_named(program, checked, name));
  }
  return lang::differentiate(program, checked, request.outputs[0], chosen, kSavedGrowth * entries);
}

Tensor stored_entries(const Tensor& tensor) {
  if (tensor.is_dense()) {
    return Tensor::full(tensor.shape(), true);
  }
  return {tensor.pattern(), Tensor::full({tensor.nnz()}, true).values(), false};
}

Tensor shaped_like(const Tensor& values, const Tensor& operand) {
  if (values.shape() != operand.shape()) {
    fail(ErrorKind::Value, "a gradient of shape {} is not that of an operand of shape {}",
         describe_shape(values.shape()), describe_shape(operand.shape()));
  }
  if (is_complex(values.dtype()) && !is_complex(operand.dtype())) {
    fail(ErrorKind::Type, "a real operand cannot have a complex gradient; pass the real part");
  }
  if (operand.is_dense()) {
    return (values.is_dense() ? values : values.to_dense()).as_type(operand.dtype());
  }
  // Its entries are among the operand's, so as many of them are the same ones.
  if (values.format() == operand.format() && values.nnz() == operand.nnz()) {
    return values.as_type(operand.dtype());
  }
  return gather(values, operand);
}

}  // namespace fibril
