// A kernel's way over an image, which convolutions and pooling share.

#pragma once

#include "fibril/nn/layers.hpp"

namespace fibril::nn {

/// Along the height or the width.
struct Slide {
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;  ///< the padding
  std::int64_t after = 0;

  /// How much smaller than the image the result is at a stride of 1.
  [[nodiscard]] std::int64_t shrinkage() const { return dilation * (taps - 1) - before - after; }

  auto operator<=>(const Slide&) const = default;
};

/// The input pixels `phase`, `phase + stride`, ... all meet the same taps: `first_tap`,
/// `first_tap + period`, and so on. So their gradient is a convolution with a stride of 1, in which
/// the i-th of those pixels and the r-th of those taps reach the result at `i - step * r + shift`.
struct Phase {
  Phase(const Slide& slide, std::int64_t phase);

  std::int64_t period;
  std::int64_t first_tap = 0;
  std::int64_t shift = 0;
  std::int64_t step = 0;

  auto operator<=>(const Phase&) const = default;
};

using Slides = std::array<Slide, 2>;

/// Refuses settings that make no sense.
Slides make_slides(std::string_view layer, const std::array<std::int64_t, 2>& kernel,
                   const Sliding& sliding);

/// The shape of an image, with the result's height and width. Refuses one under the kernel's size.
Shape slid_shape(std::string_view layer, const Slides& slides, Shape image);

}  // namespace fibril::nn
