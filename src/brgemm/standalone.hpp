#pragma once

#include "brgemm/description.hpp"
#include "brgemm/method.hpp"
#include "jit/jit.hpp"

namespace fibril::brgemm {

/// A whole product as one function of a `fibril_brgemm_arguments`, for a checked description.
ir::Function standalone_function(const Description& description, const VectorUnit& unit);

/// C = sum_i A_i * B_i for blocks of `dtype` that follow each other without gaps.
Description describe(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype);

/// The code for a description on this processor, from a bounded cache. Refuses a bad description.
class Kernel {
 public:
  explicit Kernel(const Description& description);

  [[nodiscard]] fibril_brgemm_function function() const {
    return code_->entry<const fibril_brgemm_arguments*>();
  }
  void operator()(const fibril_brgemm_arguments& arguments) const { function()(&arguments); }

 private:
  std::shared_ptr<const jit::Code> code_;
};

}  // namespace fibril::brgemm
