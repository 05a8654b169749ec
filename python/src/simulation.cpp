// What `fibril._simulate` builds `simulate`, `simulate_graph` and `explore` from.

#include "simulation.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "fibril/report.hpp"
#include "options.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;
using Names = std::vector<std::string>;

bool to_flag(nb::handle value, std::string_view name) {
  if (!PyBool_Check(value.ptr()) && !value.type().is(nb::module_::import_("numpy").attr("bool_"))) {
    throw Error(ErrorKind::Type, std::string(name) + " must be True or False");
  }
  return static_cast<bool>(nb::bool_(value));
}

std::int64_t to_depth(nb::handle value) {
  std::int64_t depth = 0;
  if (PyIndex_Check(value.ptr()) == 0 || !nb::try_cast(value, depth)) {
    throw Error(ErrorKind::Type, "fifo_depth must be a whole number under 2**63, or None");
  }
  return depth;
}

/// The keywords of one call, sorted into operands and options.
struct Call {
  /// `progress` is called with the GIL, and must outlive the call.
  Call(const nb::dict& keywords, const Names& inputs, nb::handle progress) {
    const nb::dict others;
    for (const auto [key, value] : keywords) {
      const std::string name(view_of(key));
      if (std::ranges::count(inputs, name) > 0) {
        operands.emplace(name, to_operand(name, value).tensor);
      } else if (!read_option(name, value)) {
        others[key] = value;
      }
    }
    const Keywords read = read_keywords(nb::borrow<nb::kwargs>(others), inputs);
    if (read.out) {
      throw Error(ErrorKind::Value, "out belongs to a call of a kernel, or to compute");
    }
    options.program = read.options;
    returns_tuple = read.returns_tuple;
    options.progress = [progress](std::int64_t cycles) {
      const nb::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
      progress(cycles);
    };
  }

  /// False if `name` is not one of the simulator's own options.
  bool read_option(std::string_view name, nb::handle value) {
    const bool given = !value.is_none();
    if (name == "target") {
      options.target = given ? to_string(value, name) : options.target;
    } else if (name == "fifo_depth") {
      options.fifo_depth = given ? std::optional(to_depth(value)) : std::nullopt;
    } else if (name == "skip") {
      options.skip = given && to_flag(value, name);
    } else if (name == "locate") {
      options.locate = given && to_flag(value, name);
    } else if (name == "trace") {
      options.trace = given ? std::optional(to_path(value).string()) : std::nullopt;
    } else {
      return false;
    }
    return true;
  }

  Operands operands;
  SimulationOptions options;
  bool returns_tuple = false;
};

Names inputs_of(std::string_view program, const nb::dict& keywords) {
  return cached_kernel(program, names_of(nb::borrow<nb::kwargs>(keywords))).inputs();
}

struct Run {
  Simulation simulation;
  bool returns_tuple = false;
};

Run run_program(nb::handle text, const nb::dict& keywords, nb::handle progress) {
  const std::string_view program = view_of(text);
  const Call call(keywords, inputs_of(program, keywords), progress);
  const nb::gil_scoped_release released;
  return {simulate(program, call.operands, call.options), call.returns_tuple};
}

Run run_graph(nb::handle file, const nb::list& names, const nb::dict& keywords,
              nb::handle progress) {
  const std::string path = to_path(file).string();
  Names inputs;
  for (const nb::handle name : names) {
    inputs.emplace_back(view_of(name));
  }
  const Call call(keywords, inputs, progress);
  const nb::gil_scoped_release released;
  return {simulate_graph(path, call.operands, call.options)};
}

/// As JSON, and as a table.
std::pair<std::string, std::string> explore_program(nb::handle text, const nb::dict& keywords,
                                                    nb::handle progress) {
  const std::string_view program = view_of(text);
  const Call call(keywords, inputs_of(program, keywords), progress);
  const nb::gil_scoped_release released;
  const Exploration exploration = explore(program, call.operands, call.options);
  return {to_json(exploration), to_text(exploration)};
}

nb::object output_of(const Run& run) {
  nb::list outputs;
  for (const Tensor& output : run.simulation.outputs) {
    outputs.append(Handle{output});
  }
  return run.returns_tuple ? nb::object(nb::tuple(outputs)) : nb::object(outputs[0]);
}

/// Bytes, since the names in a graph's file need not be UTF-8.
nb::list graphs_of(const Run& run) {
  nb::list graphs;
  for (const StageReport& stage : run.simulation.stages) {
    graphs.append(nb::bytes(stage.dot.data(), stage.dot.size()));
  }
  return graphs;
}

void report(const Run& run, nb::handle file) {
  const std::filesystem::path path = to_path(file);
  const nb::gil_scoped_release released;
  write_report(path, run.simulation);
}

}  // namespace

void bind_simulation(nb::module_& module) {
  nb::class_<Run>(module, "Run")
      .def("output", &output_of)
      .def("graphs", &graphs_of)
      .def("to_json", [](const Run& run) { return to_json(run.simulation); })
      .def("to_html", [](const Run& run) { return to_html(run.simulation); })
      .def("report", &report, "path"_a.none());
  module.def("simulate", &run_program, "program"_a.none(), "keywords"_a, "progress"_a);
  module.def("simulate_graph", &run_graph, "path"_a.none(), "inputs"_a, "keywords"_a, "progress"_a);
  module.def("explore", &explore_program, "program"_a.none(), "keywords"_a, "progress"_a);
}

}  // namespace fibril::python
