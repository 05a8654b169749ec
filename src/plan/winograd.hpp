// Winograd's way to convolve with a 3 x 3 filter. A tile of n x n results takes (n + 2)^2 products
// for each pair of channels in place of 9 n^2, once the image and the filter are transformed.

#pragma once

#include "plan/plan.hpp"

namespace fibril::plan {

inline constexpr int kTaps = 3;

/// The indices of `product`, if it convolves a float32 `image` with a constant `filter`.
std::optional<Convolution> as_convolution(const Plan& plan, const Product& product,
                                          const Expr& image, const Expr& filter);

/// The quickest side of a tile, or 0 for the direct sum. `extent_of` gives each index's.
int winograd_side(const Target& target, const Convolution& convolution,
                  FunctionRef<std::int64_t(int)> extent_of);

}  // namespace fibril::plan
