// Finding the sums of products that batch-reduce GEMM can compute.

#pragma once

#include "plan/algebra.hpp"
#include "plan/candidate.hpp"

namespace fibril::plan {

/// `goal` as one product with an epilogue, if it is one and the request allows that.
std::optional<Candidate> as_product(Draft& draft, const Goal& goal);

/// Element-wise products of dense factors that, once stored, would leave a sum with two operands.
std::vector<Split> find_operand_splits(const Plan& plan, const Expr& expr);

}  // namespace fibril::plan
