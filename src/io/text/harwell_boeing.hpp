#pragma once

#include "fibril/tensor.hpp"
#include "io/streams/output.hpp"

namespace fibril::io {

/// Writes an assembled, unsymmetric matrix, which readers of either format take.
void write_harwell_boeing(Output& output, const Tensor& tensor);

}  // namespace fibril::io
