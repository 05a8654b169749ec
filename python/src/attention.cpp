// `nn.attention`.

#include "arguments.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;

std::optional<double> optional_scale(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(to_real(object, "attention: scale"));
}

Handle attention(nb::handle q, nb::handle k, nb::handle v, nb::handle causal, nb::handle mask,
                 nb::handle scale) {
  // PyTorch takes its mask in this place.
  if (nb::hasattr(causal, "__len__") || nb::isinstance<Handle>(causal)) {
    throw Error(ErrorKind::Type, "attention: causal must be True or False; pass a mask as mask=");
  }
  const std::array operands{operand(q), operand(k), operand(v)};
  const nn::AttentionOptions options{bool(nb::bool_(causal)), optional_operand(mask),
                                     optional_scale(scale)};
  return {released([&] { return nn::attention(operands[0], operands[1], operands[2], options); })};
}

}  // namespace

void bind_attention(nb::module_& module) {
  module.def(
      "attention", &attention, "q"_a.none(), "k"_a.none(), "v"_a.none(), "causal"_a.none() = false,
      "mask"_a = nb::none(), "scale"_a = nb::none(),
      "softmax(scale * q @ k.T + mask) @ v, with no full score matrix.\n\n"
      "q: (..., L, E); k: (..., S, E); v: (..., S, Ev). The mask is bool, where True means\n"
      "attend, or floating-point. It broadcasts to (..., L, S), or is a sparse L x S matrix.\n"
      "The default scale is 1 / sqrt(E).");
}

}  // namespace fibril::python
