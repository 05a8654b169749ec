// The classes behind `fibril.nn`'s Linear, MLP and Conv2d, and its functions.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"

namespace fibril::python {
namespace {

using Pair = std::array<std::int64_t, 2>;

nn::LayerOptions make_options(nb::handle bias, nb::handle activation, nb::handle dtype,
                              nb::handle scale) {
  return {optional_operand(bias),
          activation.is_none() ? nn::Activation::None
                               : nn::parse_activation(to_string(activation, "activation")),
          dtype.is_none() ? std::nullopt : std::optional(to_dtype(dtype)), optional_operand(scale)};
}

template <class Layer>
Handle forward(const Layer& layer, nb::handle x, nb::handle residual) {
  const Tensor input = operand(x);
  const std::optional<Tensor> added = optional_operand(residual);
  return {released([&] { return layer(input, added); })};
}

/// `wanted` and the result are in the order of `Gradients`.
template <class Layer>
std::vector<std::optional<Handle>> backward(const Layer& layer, nb::handle x, nb::handle grad,
                                            nb::handle y, nb::handle residual,
                                            const std::array<bool, 4>& wanted) {
  const std::array operands{operand(x), operand(grad)};
  const nn::BackwardOptions options{
      optional_operand(y), optional_operand(residual), wanted[0], wanted[1], wanted[2], wanted[3]};
  const nn::Gradients gradients =
      released([&] { return layer.backward(operands[0], operands[1], options); });
  std::vector<std::optional<Handle>> handles;
  for (const auto& gradient : {gradients.x, gradients.weight, gradients.bias, gradients.residual}) {
    handles.push_back(gradient ? std::optional(Handle{*gradient}) : std::nullopt);
  }
  return handles;
}

Handle apply_linear(nb::handle x, nb::handle weight, const nn::LayerOptions& options,
                    nb::handle residual) {
  const std::array operands{operand(x), operand(weight)};
  const std::optional<Tensor> added = optional_operand(residual);
  return {released([&] { return nn::linear(operands[0], operands[1], options, added); })};
}

Handle apply_conv2d(nb::handle x, nb::handle weight, const nn::LayerOptions& options,
                    const nn::Sliding& sliding, std::int64_t groups, nb::handle residual) {
  const std::array operands{operand(x), operand(weight)};
  const std::optional<Tensor> added = optional_operand(residual);
  return {released(
      [&] { return nn::conv2d(operands[0], operands[1], options, sliding, groups, added); })};
}

template <auto function>
Handle pool(nb::handle x, const Pair& kernel, const nn::Sliding& sliding) {
  const Tensor input = operand(x);
  return {released([&] { return function(input, kernel, sliding); })};
}

}  // namespace

void bind_layers(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  nb::class_<nn::LayerOptions>(module, "LayerOptions")
      .def(nb::new_(&make_options), any(), any(), any(), any());
  nb::class_<nn::Sliding>(module, "Sliding").def(nb::init<Pair, Pair, Pair, bool>());
  nb::class_<nn::Linear>(module, "Linear")
      .def(nb::new_([](nb::handle weight, const nn::LayerOptions& options) {
             return nn::Linear(operand(weight), options);
           }),
           any(), nb::arg())
      .def("forward", &forward<nn::Linear>, any(), any())
      .def("backward", &backward<nn::Linear>, any(), any(), any(), any(), nb::arg());
  nb::class_<nn::Conv2d>(module, "Conv2d")
      .def(nb::new_([](nb::handle weight, const nn::LayerOptions& options,
                       const nn::Sliding& sliding, std::int64_t groups) {
             return nn::Conv2d(operand(weight), options, sliding, groups);
           }),
           any(), nb::arg(), nb::arg(), nb::arg())
      .def("forward", &forward<nn::Conv2d>, any(), any())
      .def("backward", &backward<nn::Conv2d>, any(), any(), any(), any(), nb::arg());
  nb::class_<nn::Mlp>(module, "Mlp")
      .def(nb::init<std::vector<nn::Linear>>())
      .def(
          "forward",
          [](const nn::Mlp& layers, nb::handle x) {
            const Tensor input = operand(x);
            return Handle{released([&] { return layers(input); })};
          },
          any());
  module.def("apply_linear", &apply_linear, any(), any(), nb::arg(), any());
  module.def("apply_conv2d", &apply_conv2d, any(), any(), nb::arg(), nb::arg(), nb::arg(), any());
  module.def("max_pool2d", &pool<nn::max_pool2d>, any(), nb::arg(), nb::arg());
  module.def("avg_pool2d", &pool<nn::avg_pool2d>, any(), nb::arg(), nb::arg());
}

}  // namespace fibril::python
