// The functions of `fibril.scan`.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "arguments.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;

std::optional<int> to_axis(nb::handle axis) {
  return unless_none(axis, to_integer<int>, "axis");
}

using Axis = Argument<to_axis>;

template <Tensor (*function)(const Tensor&, const scan::Options&)>
Tensor running(const Operand& x, const Axis& axis, nb::handle exclusive, nb::handle reverse,
               const OptionalOperand& segments, const Out& out, nb::handle dtype) {
  const scan::Options options{axis, bool(nb::bool_(exclusive)),  bool(nb::bool_(reverse)), segments,
                              out,  unless_none(dtype, to_dtype)};
  return released([&] { return function(x, options); });
}

Tensor linear(const Operand& a, const Operand& b, const Axis& axis, const OptionalOperand& initial,
              const Out& out) {
  return scan::linear(a, b, {axis, initial, out});
}

std::tuple<Tensor, Tensor, Tensor> linear_backward(const Operand& a, const Operand& h,
                                                   const Operand& grad, const Axis& axis,
                                                   const OptionalOperand& initial) {
  const scan::LinearGradients gradients = scan::linear_backward(a, h, grad, axis, initial);
  return {gradients.a, gradients.b, gradients.initial};
}

Tensor linear_matrix(const Operand& a, const Operand& b, const OptionalOperand& initial) {
  return scan::linear_matrix(a, b, initial);
}

std::pair<Tensor, Tensor> selective(const Operand& x, const Operand& dt, const Operand& a,
                                    const Operand& b, const Operand& c, const OptionalOperand& d,
                                    const OptionalOperand& z, const OptionalOperand& initial) {
  const auto [y, state] = scan::selective(x, dt, a, b, c, {d, z, initial});
  return {y, state};
}

std::pair<Tensor, Tensor> ssd(const Operand& x, const Operand& dt, const Operand& a,
                              const Operand& b, const Operand& c, const OptionalOperand& d,
                              const OptionalOperand& initial, nb::handle chunk) {
  const scan::SsdOptions options{d, initial, unless_none(chunk, to_integer<std::int64_t>, "chunk")};
  const auto [y, state] = released([&] { return scan::ssd(x, dt, a, b, c, options); });
  return {y, state};
}

}  // namespace

void bind_scan(nb::module_& module) {
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  const auto bind_running = [&](const char* name, auto function, const char* help) {
    module.def(name, function, "x"_a.none(), none("axis"), "exclusive"_a = false,
               "reverse"_a = false, none("segments"), none("out"), none("dtype"), help);
  };
  bind_running("cumsum", &running<scan::cumsum>,
               "The running sum. `segments` is bool, and true where the sum starts again.");
  bind_running("cumprod", &running<scan::cumprod>, "The running product; see `cumsum`.");
  bind_running("cummax", &running<scan::cummax>, "The running maximum; see `cumsum`.");
  bind_running("cummin", &running<scan::cummin>, "The running minimum; see `cumsum`.");
  module.def("linear", &linear, kUnlocked, "a"_a.none(), "b"_a.none(), none("axis"),
             none("initial"), none("out"), "h[t] = a[t] * h[t-1] + b[t], from `initial` or 0.");
  module.def(
      "linear_backward", &linear_backward, kUnlocked, "a"_a.none(), "h"_a.none(), "grad"_a.none(),
      none("axis"), none("initial"),
      "The gradients for a, b and initial, from `grad` for h = linear(a, b, axis, initial).");
  module.def("linear_matrix", &linear_matrix, kUnlocked, "a"_a.none(), "b"_a.none(),
             none("initial"),
             "h[t] = a[t] @ h[t-1] + b[t], for a of (..., T, d, d) and b of (..., T, d).");
  module.def("selective", &selective, kUnlocked, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"),
             none("z"), none("initial"),
             "Mamba's scan: y and the last state.\n\nx, dt, z: (batch, T, channels); A: (channels, "
             "N); B, C: (batch, T, N); D: (channels,).");
  module.def("ssd", &ssd, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"), none("initial"),
             none("chunk"),
             "Mamba-2's scan: y and the last state.\n\nx: (batch, T, heads, P); dt: (batch, T, "
             "heads); A, D: (heads,); B, C: (batch, T, groups, N).");
}

}  // namespace fibril::python
