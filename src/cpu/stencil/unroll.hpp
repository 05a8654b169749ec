#pragma once

#include "cpu/stencil/leaves.hpp"
#include "lang/unroller.hpp"

namespace fibril::cpu::stencil {

/// Reductions are written out, up to this many terms.
inline constexpr std::int64_t kMostTerms = 128;

/// The modes of a result that the grid follows: those too long to unroll.
std::vector<int> long_modes(const Shape& shape);

/// The graph and streams of `outputs`, with every reduction and small axis unrolled. A cell holds
/// `cell` rows and columns of the smallest output. May throw `Unsuitable` or `CellTooSmall`.
Pipeline unroll(Source& source, const std::vector<int>& outputs, const Offset& cell);

}  // namespace fibril::cpu::stencil
