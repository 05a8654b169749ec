// Formulas see an image as n x height x width x channels, and the weight as outputs x r x s x
// inputs.

#pragma once

#include "nn/sliding.hpp"
#include "nn/weights.hpp"

namespace fibril::nn {

inline constexpr std::string_view kConv2d = "Conv2d";

/// The channels as indices: g counts groups, and k and c the outputs and inputs of one. Those that
/// a layer has no use for are left out, since the planner searches the orders of only a few loops.
struct Channels {
  Channels(const Shape& weight, std::int64_t groups);

  std::string_view outputs = "g,k";
  std::string_view inputs = "g,c";
  std::string_view own_inputs = ",c";
  Shape output_sizes;
  Shape weight_sizes;
};

struct Conv2d::State {
  State(Ownership ownership, const Tensor& weight, const LayerOptions& options,
        const Sliding& sliding, std::int64_t group_count);

  /// Refuses an input that does not suit the weight.
  [[nodiscard]] Shape result_shape(const Tensor& x) const;

  [[nodiscard]] Tensor forward(const Tensor& x, const std::optional<Tensor>& residual) const;

  /// An image of PyTorch's shape as formulas see it, and back.
  [[nodiscard]] Tensor split(const Tensor& image) const;
  [[nodiscard]] std::optional<Tensor> split(const std::optional<Tensor>& image) const;
  [[nodiscard]] static Tensor joined(const Tensor& image, const Shape& shape);

  Shape shape;  ///< of the weight as it was given
  std::int64_t groups;
  Channels channels;
  Slides slides;
  Spelling spelling;
  Weights weights;
};

/// A split image whose channels are neighbours in memory. It is copied only if it must be.
Tensor channels_last(const Tensor& image);

}  // namespace fibril::nn
