// Finding the sums of products that batch-reduce GEMM can compute.

#pragma once

#include "plan/candidate.hpp"

namespace fibril::plan {

/// `goal` as one product with an epilogue, if it is one and the request allows that.
std::optional<Candidate> as_product(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
