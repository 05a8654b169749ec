// The code of one task of a Winograd convolution: it transforms some tiles of the image, multiplies
// them by the transformed filter, transforms the sums back, and stores the formula's values.

#pragma once

#include "brgemm/method.hpp"
#include "cpu/nest/lower.hpp"

namespace fibril::cpu {

using Matrix = std::vector<std::vector<double>>;

/// Along one axis, results = result * ((filter * taps) . (image * pixels)).
struct WinogradMatrices {
  explicit WinogradMatrices(int side);

  Matrix image;
  Matrix filter;
  Matrix result;
};

/// All that the code depends on, apart from its nest.
struct WinogradForm {
  brgemm::Method method;
  int side = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  int width = 0;       ///< of a panel of outputs
  int height = 0;      ///< of a tall row panel of tiles
  int row_panels = 0;  ///< the most that a task has
  bool has_short = false;
  bool scatters = false;  ///< whether outputs are not neighbours in the result

  [[nodiscard]] int points() const { return (side + 2) * (side + 2); }
  [[nodiscard]] std::int64_t padded_inputs() const;
  /// The items from one point to the next, where each tile has `row` of them. One more line keeps
  /// the points out of each other's sets in the cache.
  [[nodiscard]] std::int64_t pitch(std::int64_t row) const {
    return row * height * row_panels + 16;
  }
  [[nodiscard]] std::int64_t scratch_items() const;

  auto operator<=>(const WinogradForm&) const = default;
};

/// The kernel's second parameter. Strides count items.
struct WinogradTask {
  struct Slide {
    std::int64_t size;    ///< of the image
    std::int64_t extent;  ///< of the result
    std::int64_t stride;
    std::int64_t result_stride;
  };

  const Slide* slides;
  const std::byte* image;
  std::byte* result;
  const float* filter;  ///< by panel, point, input and output
  const float* gains;   ///< by input: the largest sum of the squares of its taps
  const float* zeros;
  float* scratch;
  /// Two vectors: by lane, the most that a tile's squares times their gains add up to, and the
  /// largest magnitude of a result's sum, or NaN.
  float* peaks;
  std::int64_t image_stride;
  std::int64_t result_image_stride;
  std::int64_t output_stride;
  std::int64_t first_tile;
  std::int64_t tall_row_panels;
  std::int64_t short_row_panels;
  std::int64_t first_panel;
  std::int64_t end_panel;
};

Kernel lower_winograd(const plan::Plan& plan, const plan::Nest& nest, const WinogradForm& form);

}  // namespace fibril::cpu
