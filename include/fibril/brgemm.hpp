#pragma once

#include <memory>
#include <optional>
#include <span>

#include "fibril/brgemm.h"
#include "fibril/tensor.hpp"

namespace fibril {

/// A kernel of the C interface, which throws its refusals and frees itself.
class FIBRIL_API BrgemmKernel {
 public:
  explicit BrgemmKernel(const fibril_brgemm_description& description);

  void operator()(const fibril_brgemm_arguments& arguments) const { function_(&arguments); }

 private:
  std::shared_ptr<fibril_brgemm> kernel_;
  fibril_brgemm_function function_;
};

/// C = beta * C + alpha * sum_i A_i * B_i. Each tensor of `as` and `bs` is dense, and is one block
/// or a stack of them along its first mode. `c` is changed in place and returned; without it the
/// result is new, and has the type of the sum.
FIBRIL_API Tensor batch_reduce_gemm(std::span<const Tensor> as, std::span<const Tensor> bs,
                                    const std::optional<Tensor>& c = std::nullopt, double alpha = 1,
                                    double beta = 0);

}  // namespace fibril
