// The functions of `fibril.scan`.

#include "arguments.hpp"

namespace fibril::python {
namespace {

std::optional<int> to_axis(nb::handle axis) {
  return unless_none(axis, to_integer<int>, "axis");
}

using Axis = Argument<to_axis>;
using Cost = MatMulScanCost;

template <Tensor (*function)(const Tensor&, const scan::Options&)>
Tensor running(const Tensor& x, const Axis& axis, nb::handle exclusive, nb::handle reverse,
               const OptionalTensor& segments, const Out& out, nb::handle dtype) {
  const scan::Options options{axis, bool(nb::bool_(exclusive)),  bool(nb::bool_(reverse)), segments,
                              out,  unless_none(dtype, to_dtype)};
  return released([&] { return function(x, options); });
}

Tensor linear(const Tensor& a, const Tensor& b, const Axis& axis, const OptionalTensor& initial,
              const Out& out) {
  return scan::linear(a, b, {axis, initial, out});
}

std::tuple<Tensor, Tensor, Tensor> linear_backward(const Tensor& a, const Tensor& h,
                                                   const Tensor& grad, const Axis& axis,
                                                   const OptionalTensor& initial) {
  const scan::LinearGradients gradients = scan::linear_backward(a, h, grad, axis, initial);
  return {gradients.a, gradients.b, gradients.initial};
}

std::pair<Tensor, Tensor> selective(const Tensor& x, const Tensor& dt, const Tensor& a,
                                    const Tensor& b, const Tensor& c, const OptionalTensor& d,
                                    const OptionalTensor& z, const OptionalTensor& initial) {
  const auto [y, state] = scan::selective(x, dt, a, b, c, {d, z, initial});
  return {y, state};
}

std::pair<Tensor, Tensor> ssd(const Tensor& x, const Tensor& dt, const Tensor& a, const Tensor& b,
                              const Tensor& c, const OptionalTensor& d,
                              const OptionalTensor& initial, nb::handle chunk) {
  const scan::SsdOptions options{d, initial, unless_none(chunk, to_integer<std::int64_t>, "chunk")};
  const auto [y, state] = released([&] { return scan::ssd(x, dt, a, b, c, options); });
  return {y, state};
}

std::pair<Tensor, Cost> scan_by_products(const Tensor& x, nb::handle radix, nb::handle decompose,
                                         const Out& out) {
  const MatMulScanOptions options{to_integer<std::int64_t>(radix, "matmul_scan: the radix"),
                                  bool(nb::bool_(decompose)), out};
  const nb::gil_scoped_release released;
  auto [sums, cost] = matmul_scan(x, options);
  return {std::move(sums), std::move(cost)};
}

double time_of(const Cost& cost, nb::handle latency, nb::handle units, bool streamed) {
  double delay = 0;
  if (!nb::try_cast(latency, delay)) {
    throw Error(ErrorKind::Type, "matmul_scan: the latency must be a real number");
  }
  return cost.time(delay, to_integer<std::int64_t>(units, "matmul_scan: units"), streamed);
}

nb::list rounds_of(const Cost& cost) {
  nb::list rounds;
  for (const Cost::Round& round : cost.rounds) {
    rounds.append(nb::make_tuple(round.matmuls, round.additions));
  }
  return rounds;
}

nb::str describe_cost(const Cost& cost) {
  return nb::str("Cost(length={}, radix={}, depth={}, depth_bound={}, matmuls={}, additions={})")
      .format(cost.length, cost.radix, cost.depth(), cost.depth_bound(), cost.matmuls(),
              cost.additions());
}

}  // namespace

void bind_scan(nb::module_& module) {
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  const auto bind_running = [&](const char* name, auto function, const char* help) {
    module.def(name, function, "x"_a, none("axis"), "exclusive"_a = false, "reverse"_a = false,
               none("segments"), none("out"), none("dtype"), help);
  };
  bind_running("cumsum", &running<scan::cumsum>,
               "The running sum. `segments` is bool, and true where the sum starts again.");
  bind_running("cumprod", &running<scan::cumprod>, "The running product; see `cumsum`.");
  bind_running("cummax", &running<scan::cummax>, "The running maximum; see `cumsum`.");
  bind_running("cummin", &running<scan::cummin>, "The running minimum; see `cumsum`.");
  module.def("linear", &linear, kUnlocked, "a"_a, "b"_a, none("axis"), none("initial"), none("out"),
             "h[t] = a[t] * h[t-1] + b[t], from `initial` or 0.");
  module.def(
      "linear_backward", &linear_backward, kUnlocked, "a"_a, "h"_a, "grad"_a, none("axis"),
      none("initial"),
      "The gradients for a, b and initial, from `grad` for h = linear(a, b, axis, initial).");
  module.def("linear_matrix", &scan::linear_matrix, kUnlocked, "a"_a, "b"_a, none("initial"),
             "h[t] = a[t] @ h[t-1] + b[t], for a of (..., T, d, d) and b of (..., T, d).");
  module.def("selective", &selective, kUnlocked, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"),
             none("z"), none("initial"),
             "Mamba's scan: y and the last state.\n\nx, dt, z: (batch, T, channels); A: (channels, "
             "N); B, C: (batch, T, N); D: (channels,).");
  module.def("ssd", &ssd, "x"_a, "dt"_a, "A"_a, "B"_a, "C"_a, none("D"), none("initial"),
             none("chunk"),
             "Mamba-2's scan: y and the last state.\n\nx: (batch, T, heads, P); dt: (batch, T, "
             "heads); A, D: (heads,); B, C: (batch, T, groups, N).");
  nb::class_<Cost>(module, "Cost", "What a run of `matmul_scan` did, as counted.")
      .def_ro("length", &Cost::length)
      .def_ro("radix", &Cost::radix)
      .def_prop_ro("depth", &Cost::depth, "Rounds of products that depend on each other.")
      .def_prop_ro("depth_bound", &Cost::depth_bound, "2 * floor(log(length, radix)).")
      .def_prop_ro("matmuls", &Cost::matmuls, "Products of two radix x radix matrices.")
      .def_prop_ro("additions", &Cost::additions, "Additions, without those of zeros and padding.")
      .def_prop_ro("rounds", &rounds_of, "The matmuls and additions of each round.")
      .def("time", &time_of, "latency"_a.none() = 0, "units"_a.none() = 1, nb::kw_only(),
           "streamed"_a = true,
           "The time on `units` matrix units, where a product takes radix**2.\n\n"
           "A unit pays `latency` once a round if `streamed`, and else once a product.")
      .def("__repr__", &describe_cost);
  module.def(
      "matmul_scan", &scan_by_products, "x"_a, "radix"_a.none() = 16, nb::kw_only(),
      "decompose"_a.none() = false, none("out"),
      "The prefix sums of a vector, by products with two constant radix x radix matrices.\n\n"
      "A length that is no power of the radix is padded, or with `decompose` cut into\n"
      "segments that are such powers. `out=x` scans in place. On a CPU, `cumsum` is faster.");
}

}  // namespace fibril::python
