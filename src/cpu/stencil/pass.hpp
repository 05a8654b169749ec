#pragma once

#include "cpu/stencil/pipeline.hpp"
#include "ir/ir.hpp"

namespace fibril::cpu {

/// One pass along part of a row, in whole vectors. Its parameters are:
///  - a pointer for each of the pass's lines, to the first cell that it may read or write;
///  - the pipeline's sizes;
///  - a pointer to each table;
///  - the row, the first column and the number of columns.
ir::Function lower_pass(const stencil::Pipeline& pipeline, int pass, const VectorUnit& unit);

}  // namespace fibril::cpu
