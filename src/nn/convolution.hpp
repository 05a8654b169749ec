#pragma once

#include "nn/weights.hpp"

namespace fibril::nn {

inline constexpr std::string_view kConv2d = "Conv2d";

/// The shapes in which programs see the output channels, and the weight.
struct Channels {
  Channels(const Shape& weight, std::int64_t groups);

  Grouping grouping = Grouping::Groups;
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
  Wiring wiring;
  Weights weights;
};

/// A split image whose channels are neighbours in memory. It is copied only if it must be.
Tensor channels_last(const Tensor& image);

}  // namespace fibril::nn
