// The classes behind `fibril.nn`'s Linear, MLP and Conv2d, and its functions.

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;
using Pair = std::array<std::int64_t, 2>;

nn::LayerOptions make_options(const OptionalOperand& bias, nb::handle activation, nb::handle dtype,
                              const OptionalOperand& scale) {
  return {bias,
          activation.is_none() ? nn::Activation::None
                               : nn::parse_activation(to_string(activation, "activation")),
          unless_none(dtype, to_dtype), scale};
}

template <class Layer>
Tensor forward(const Layer& layer, const Operand& x, const OptionalOperand& residual) {
  return layer(x, residual);
}

/// `wanted` and the result are in the order of `Gradients`.
template <class Layer>
std::vector<std::optional<Tensor>> backward(const Layer& layer, const Operand& x,
                                            const Operand& grad, const OptionalOperand& y,
                                            const OptionalOperand& residual,
                                            const std::array<bool, 4>& wanted) {
  const nn::Gradients all =
      layer.backward(x, grad, {y, residual, wanted[0], wanted[1], wanted[2], wanted[3]});
  return {all.x, all.weight, all.bias, all.residual};
}

Tensor apply_mlp(const nn::Mlp& layers, const Operand& x) {
  return layers(x);
}

Tensor apply_linear(const Operand& x, const Operand& weight, const nn::LayerOptions& options,
                    const OptionalOperand& residual) {
  return nn::linear(x, weight, options, residual);
}

Tensor apply_conv2d(const Operand& x, const Operand& weight, const nn::LayerOptions& options,
                    const nn::Sliding& sliding, std::int64_t groups,
                    const OptionalOperand& residual) {
  return nn::conv2d(x, weight, options, sliding, groups, residual);
}

template <auto function>
Tensor pool(const Operand& x, const Pair& kernel, const nn::Sliding& sliding) {
  return function(x, kernel, sliding);
}

Tensor attention(const Operand& q, const Operand& k, const Operand& v, nb::handle causal,
                 const OptionalOperand& mask, nb::handle scale) {
  // PyTorch takes its mask in this place.
  if (nb::hasattr(causal, "__len__") || nb::isinstance<Handle>(causal)) {
    throw Error(ErrorKind::Type, "attention: causal must be True or False; pass a mask as mask=");
  }
  const nn::AttentionOptions options{bool(nb::bool_(causal)), mask,
                                     unless_none(scale, to_real, "attention: scale")};
  return released([&] { return nn::attention(q, k, v, options); });
}

}  // namespace

void bind_layers(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  nb::class_<nn::LayerOptions>(module, "LayerOptions")
      .def(nb::new_(&make_options), any(), any(), any(), any());
  nb::class_<nn::Sliding>(module, "Sliding").def(nb::init<Pair, Pair, Pair, bool>());
  nb::class_<nn::Linear>(module, "Linear")
      .def(nb::init<const Operand&, const nn::LayerOptions&>(), any(), nb::arg())
      .def("forward", &forward<nn::Linear>, kUnlocked, any(), any())
      .def("backward", &backward<nn::Linear>, kUnlocked, any(), any(), any(), any(), nb::arg());
  nb::class_<nn::Conv2d>(module, "Conv2d")
      .def(nb::init<const Operand&, const nn::LayerOptions&, const nn::Sliding&, std::int64_t>(),
           any(), nb::arg(), nb::arg(), nb::arg())
      .def("forward", &forward<nn::Conv2d>, kUnlocked, any(), any())
      .def("backward", &backward<nn::Conv2d>, kUnlocked, any(), any(), any(), any(), nb::arg());
  nb::class_<nn::Mlp>(module, "Mlp")
      .def(nb::init<std::vector<nn::Linear>>())
      .def("forward", &apply_mlp, kUnlocked, any());
  module.def("apply_linear", &apply_linear, kUnlocked, any(), any(), nb::arg(), any());
  module.def("apply_conv2d", &apply_conv2d, kUnlocked, any(), any(), nb::arg(), nb::arg(),
             nb::arg(), any());
  module.def("max_pool2d", &pool<nn::max_pool2d>, kUnlocked, any(), nb::arg(), nb::arg());
  module.def("avg_pool2d", &pool<nn::avg_pool2d>, kUnlocked, any(), nb::arg(), nb::arg());
  module.def(
      "attention", &attention, "q"_a.none(), "k"_a.none(), "v"_a.none(), "causal"_a.none() = false,
      "mask"_a = nb::none(), "scale"_a = nb::none(),
      "softmax(scale * q @ k.T + mask) @ v, with no full score matrix.\n\n"
      "q: (..., L, E); k: (..., S, E); v: (..., S, Ev). The mask is bool, where True means\n"
      "attend, or floating-point. It broadcasts to (..., L, S), or is a sparse L x S matrix.\n"
      "The default scale is 1 / sqrt(E).");
}

}  // namespace fibril::python
