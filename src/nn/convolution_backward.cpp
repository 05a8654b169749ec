// The gradients of a convolution are convolutions too.

#include "base/memoized.hpp"
#include "nn/convolution.hpp"
#include "nn/operands.hpp"
#include "tensor/dense.hpp"
#include "tensor/views.hpp"

namespace fibril::nn {
namespace {

using std::int64_t;

/// Every `step`th coordinate of two neighbouring modes.
Tensor sample(Tensor tensor, int first_mode, const std::array<int64_t, 2>& first,
              const std::array<int64_t, 2>& step) {
  for (const int axis : {0, 1}) {
    tensor = slice(tensor, first_mode + axis, first[axis], tensor.shape()[first_mode + axis],
                   step[axis]);
  }
  return tensor;
}

Tensor input_gradient(const Conv2d::State& layer, const Tensor& x, const Tensor& grad) {
  const Slides& slides = *layer.wiring.slides;
  const std::array strides{slides[0].stride, slides[1].stride};
  Tensor result = Tensor::uninitialized(grad.dtype(), x.shape());
  for (int64_t row = 0; row < std::min(strides[0], x.shape()[1]); ++row) {
    for (int64_t column = 0; column < std::min(strides[1], x.shape()[2]); ++column) {
      const std::array phases{Phase(slides[0], row), Phase(slides[1], column)};
      const Tensor part = sample(result, 1, {row, column}, strides);
      const Tensor taps =
          sample(layer.weights.weight(), static_cast<int>(layer.channels.output_sizes.size()),
                 {phases[0].first_tap, phases[1].first_tap}, {phases[0].period, phases[1].period});
      if (taps.nnz() == 0) {
        fill_dense(part, 0);
        continue;
      }
      const Tensor like = sample(x, 1, {row, column}, strides);
      layer.weights.formulas().run(*memoized<input_gradient_program>(layer.wiring, phases),
                                   {{"x", &like}, {"grad", &grad}, {"w", &taps, true}},
                                   std::nullopt, &part, row * strides[1] + column);
    }
  }
  return result;
}

Tensor weight_gradient(const Conv2d::State& layer, const Tensor& x, const Tensor& grad) {
  const Shape& shape = layer.shape;
  const Tensor gradient = Formulas::shared().run(*memoized<weight_gradient_program>(layer.wiring),
                                                 {{"x", &x}, {"grad", &grad}});
  return permute(reshape(gradient, {shape[2], shape[3], shape[1], shape[0]}), {3, 2, 0, 1});
}

}  // namespace

Gradients Conv2d::backward(const Tensor& x, const Tensor& grad,
                           const BackwardOptions& options) const {
  const State& layer = *state_;
  const DType dtype = layer.weights.gradient_type();
  const Shape shape = layer.result_shape(x);
  require_real(kConv2d, "the input", x);
  require_result_shapes(kConv2d, grad, options, x.shape(), shape);
  const Tensor input = channels_last(layer.split(x).as_type(dtype));
  const Tensor inner = layer.weights.before_activation(
      layer.wiring, input, channels_last(layer.split(grad).as_type(dtype)),
      pointer_to(layer.split(options.y)), pointer_to(layer.split(options.residual)));

  Gradients gradients;
  if (options.wants_x) {
    gradients.x = State::joined(input_gradient(layer, input, inner), x.shape());
  }
  if (options.wants_weight) {
    gradients.weight = weight_gradient(layer, input, inner);
  }
  if (options.wants_bias) {
    gradients.bias = reshape(
        Formulas::shared().run(*memoized<bias_gradient_program>(layer.wiring), {{"grad", &inner}}),
        {layer.shape[0]});
  }
  if (options.wants_residual) {
    gradients.residual = State::joined(inner, shape).clone();
  }
  return gradients;
}

}  // namespace fibril::nn
