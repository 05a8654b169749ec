// `brgemm`.

#include "arguments.hpp"

namespace fibril::python {
namespace {

std::vector<Tensor> blocks_of(nb::handle blocks) {
  if (!PyList_Check(blocks.ptr()) && !PyTuple_Check(blocks.ptr())) {
    return {operand(blocks)};
  }
  std::vector<Tensor> tensors;
  for (const nb::handle block : blocks) {
    tensors.push_back(operand(block));
  }
  return tensors;
}

Handle brgemm(nb::handle as, nb::handle bs, nb::handle c, nb::handle alpha, nb::handle beta) {
  const std::vector<Tensor> left = blocks_of(as);
  const std::vector<Tensor> right = blocks_of(bs);
  const std::array factors{to_real(alpha, "brgemm: alpha"), to_real(beta, "brgemm: beta")};
  const std::optional<Tensor> result = unless_none(c, to_out, "C");
  const nb::gil_scoped_release released;
  return {batch_reduce_gemm(left, right, result, factors[0], factors[1])};
}

}  // namespace

void bind_brgemm(nb::module_& module) {
  module.def("brgemm", &brgemm, "As"_a.none(), "Bs"_a.none(), "C"_a = nb::none(),
             "alpha"_a.none() = 1, "beta"_a.none() = 0,
             "C = beta * C + alpha * sum(A @ B for A, B in zip(As, Bs)).\n\n"
             "As and Bs are arrays of shape (N, m, k) and (N, k, n), or lists of matrices. C is "
             "changed in\n"
             "place; without it the result is new.");
}

}  // namespace fibril::python
