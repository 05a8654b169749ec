// `matmul_scan`, and its cost.

#include <nanobind/stl/pair.h>

#include "arguments.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;
using Cost = MatMulScanCost;

std::pair<Tensor, Cost> scan(const Operand& x, nb::handle radix, bool decompose, const Out& out) {
  const auto whole = to_integer<std::int64_t>(radix, "matmul_scan: the radix");
  const nb::gil_scoped_release released;
  MatMulScanResult result = matmul_scan(x, {whole, decompose, out});
  return {std::move(result.sums), std::move(result.cost)};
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

void bind_matmul_scan(nb::module_& module) {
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
  module.def("matmul_scan", &scan, "x"_a.none(), "radix"_a.none(), "decompose"_a, "out"_a.none());
}

}  // namespace fibril::python
