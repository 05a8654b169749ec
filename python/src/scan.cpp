// The functions of `fibril.scan`.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "arguments.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;

template <Tensor (*function)(const Tensor&, const scan::Options&)>
Handle running(nb::handle x, nb::handle axis, nb::handle exclusive, nb::handle reverse,
               nb::handle segments, nb::handle out, nb::handle dtype) {
  const Tensor input = operand(x);
  const scan::Options options{optional_integer<int>(axis, "axis"),
                              bool(nb::bool_(exclusive)),
                              bool(nb::bool_(reverse)),
                              optional_operand(segments),
                              optional_out(out),
                              dtype.is_none() ? std::nullopt : std::optional(to_dtype(dtype))};
  return {released([&] { return function(input, options); })};
}

Handle linear(nb::handle a, nb::handle b, nb::handle axis, nb::handle initial, nb::handle out) {
  const std::array operands{operand(a), operand(b)};
  const scan::LinearOptions options{optional_integer<int>(axis, "axis"), optional_operand(initial),
                                    optional_out(out)};
  return {released([&] { return scan::linear(operands[0], operands[1], options); })};
}

std::tuple<Handle, Handle, Handle> linear_backward(nb::handle a, nb::handle h, nb::handle grad,
                                                   nb::handle axis, nb::handle initial) {
  const std::array operands{operand(a), operand(h), operand(grad)};
  const std::optional<int> chosen = optional_integer<int>(axis, "axis");
  const std::optional<Tensor> start = optional_operand(initial);
  const scan::LinearGradients gradients = released(
      [&] { return scan::linear_backward(operands[0], operands[1], operands[2], chosen, start); });
  return {{gradients.a}, {gradients.b}, {gradients.initial}};
}

Handle linear_matrix(nb::handle a, nb::handle b, nb::handle initial) {
  const std::array operands{operand(a), operand(b)};
  const std::optional<Tensor> start = optional_operand(initial);
  return {released([&] { return scan::linear_matrix(operands[0], operands[1], start); })};
}

template <class Function, class Options>
std::pair<Handle, Handle> run_model(Function function, const std::array<nb::handle, 5>& objects,
                                    const Options& options) {
  const std::array all{operand(objects[0]), operand(objects[1]), operand(objects[2]),
                       operand(objects[3]), operand(objects[4])};
  const scan::ModelResult result =
      released([&] { return function(all[0], all[1], all[2], all[3], all[4], options); });
  return {{result.y}, {result.state}};
}

std::pair<Handle, Handle> selective(nb::handle x, nb::handle dt, nb::handle a, nb::handle b,
                                    nb::handle c, nb::handle d, nb::handle z, nb::handle initial) {
  return run_model(
      scan::selective, {x, dt, a, b, c},
      scan::SelectiveOptions{optional_operand(d), optional_operand(z), optional_operand(initial)});
}

std::pair<Handle, Handle> ssd(nb::handle x, nb::handle dt, nb::handle a, nb::handle b, nb::handle c,
                              nb::handle d, nb::handle initial, nb::handle chunk) {
  return run_model(scan::ssd, {x, dt, a, b, c},
                   scan::SsdOptions{optional_operand(d), optional_operand(initial),
                                    optional_integer<std::int64_t>(chunk, "chunk")});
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
  module.def("linear", &linear, "a"_a.none(), "b"_a.none(), none("axis"), none("initial"),
             none("out"), "h[t] = a[t] * h[t-1] + b[t], from `initial` or 0.");
  module.def(
      "linear_backward", &linear_backward, "a"_a.none(), "h"_a.none(), "grad"_a.none(),
      none("axis"), none("initial"),
      "The gradients for a, b and initial, from `grad` for h = linear(a, b, axis, initial).");
  module.def("linear_matrix", &linear_matrix, "a"_a.none(), "b"_a.none(), none("initial"),
             "h[t] = a[t] @ h[t-1] + b[t], for a of (..., T, d, d) and b of (..., T, d).");
  module.def("selective", &selective, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"), none("z"),
             none("initial"),
             "Mamba's scan: y and the last state.\n\nx, dt, z: (batch, T, channels); A: (channels, "
             "N); B, C: (batch, T, N); D: (channels,).");
  module.def("ssd", &ssd, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"), none("initial"),
             none("chunk"),
             "Mamba-2's scan: y and the last state.\n\nx: (batch, T, heads, P); dt: (batch, T, "
             "heads); A, D: (heads,); B, C: (batch, T, groups, N).");
}

}  // namespace fibril::python
