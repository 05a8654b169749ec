// What `fibril._mine` builds `mine` from.

#include <algorithm>

#include "options.hpp"

namespace fibril::python {
namespace {

/// A name, a program, and operands, of which it takes those that it reads.
using Given = std::tuple<std::string, std::string, nb::dict>;

Workload workload_of(const Given& given) {
  const auto& [name, program, operands] = given;
  return {name, program, operands_among(operands, inputs_of(nb::cast(program), operands))};
}

void check_all_are_read(const std::vector<Given>& given, const std::vector<Workload>& workloads) {
  for (const auto& [name, program, operands] : given) {
    for (const std::string_view operand : names_of(operands)) {
      const std::string key(operand);
      if (std::ranges::none_of(workloads,
                               [&](const auto& own) { return own.operands.contains(key); })) {
        throw Error(ErrorKind::Value, "no program needs an operand " + key);
      }
    }
  }
}

/// The new chip, and the report as JSON and as a table.
std::tuple<Chip, std::string, std::string> mine_programs(const std::vector<Given>& given,
                                                         const Chip& chip,
                                                         std::optional<double> budget,
                                                         int support) {
  std::vector<Workload> workloads(given.size());
  std::ranges::transform(given, workloads.begin(), workload_of);
  check_all_are_read(given, workloads);
  const nb::gil_scoped_release released;
  const Mining mining = mine(workloads, {chip, budget, support});
  return {mining.chip, to_json(mining), to_text(mining)};
}

}  // namespace

void bind_mining(nb::module_& module) {
  module.def("mine", &mine_programs, "programs"_a, "chip"_a, "budget"_a.none(), "support"_a);
}

}  // namespace fibril::python
