#pragma once

#include "fibril/brgemm.h"
#include "fibril/dtype.hpp"

namespace fibril::brgemm {

using Description = fibril_brgemm_description;

inline DType from_c(fibril_type type) {
  return static_cast<DType>(type);
}

inline fibril_type to_c(DType dtype) {
  return static_cast<fibril_type>(dtype);
}

/// The type in which products of `a` and `b` are summed. Refuses a pair that has none.
DType require_sum_type(DType a, DType b);

/// `description` with its leading dimensions and strides written out. Refuses one that makes no
/// sense.
Description checked(Description description);

/// The type in which the epilogue of a checked description works.
DType epilogue_type(const Description& description);

/// Refuses an alpha or a beta that an epilogue in `dtype` cannot use exactly.
void check_factors(double alpha, double beta, DType dtype);

}  // namespace fibril::brgemm
