#pragma once

#include "brgemm/description.hpp"
#include "brgemm/method.hpp"

namespace fibril::brgemm {

/// A whole product as one function of a `fibril_brgemm_arguments`, for a checked description.
ir::Function standalone_function(const Description& description, const VectorUnit& unit);

}  // namespace fibril::brgemm
