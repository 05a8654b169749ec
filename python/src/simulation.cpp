// What `fibril._simulate` builds the `simulate` functions from, and `fibril._explore` and
// `fibril._chip` theirs.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "fibril/report.hpp"
#include "interruptible.hpp"
#include "options.hpp"
#include "trials.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;
using Names = std::vector<std::string>;

nb::object from_chip_module(const char* function, nb::handle argument) {
  return nb::module_::import_("fibril._chip").attr(function)(argument);
}

Chip to_chip(nb::handle source) {
  return nb::cast<Chip>(from_chip_module("native_chip", source));
}

/// The keywords of one call, sorted into operands and options.
struct Call {
  /// `progress` is called with the GIL, and must outlive the call.
  Call(const nb::dict& keywords, const Names& inputs, nb::handle progress, bool sweeps = false)
      : operands(operands_among(keywords, inputs)) {
    const nb::dict others;
    for (const auto [key, value] : keywords) {
      const std::string_view name = view_of(key);
      if (!operands.contains(name) && !read_option(name, value, sweeps)) {
        others[key] = value;
      }
    }
    const Keywords read = read_keywords(others, inputs);
    read.refuse_out();
    options.target = target.value_or(options.chip || !sweep.empty() ? "onyx" : "sam");
    if (options.chip && options.target == "sam") {
      throw Error(ErrorKind::Value, "chip is for target 'onyx', not 'sam'");
    }
    options.program = read.options;
    returns_tuple = read.returns_tuple;
    options.progress = to_progress(progress);
  }

  /// False if `name` is not one of the simulator's own options.
  bool read_option(std::string_view name, nb::handle value, bool sweeps) {
    if (name == "target") {
      target = unless_none(value, to_string, name);
    } else if (name == "chip") {
      options.chip = unless_none(value, to_chip);
    } else if (name == "sweep" && sweeps) {
      sweep = nb::cast<Sweep>(from_chip_module("list_sweep", value));
    } else if (name == "seed") {
      options.seed = unless_none(value, to_integer<std::uint64_t>, name).value_or(0);
    } else if (name == "fifo_depth") {
      options.fifo_depth = unless_none(value, to_integer<std::int64_t>, name);
    } else if (name == "skip" || name == "locate") {
      (name == "skip" ? options.skip : options.locate) = !value.is_none() && to_flag(value, name);
    } else if (name == "trace") {
      options.trace = unless_none(value, to_path);
    } else {
      return false;
    }
    return true;
  }

  Operands operands;
  std::optional<std::string> target;
  SimulationOptions options;
  Sweep sweep;
  bool returns_tuple = false;
};

struct Run {
  Simulation simulation;
  bool returns_tuple = false;
};

Run run_program(nb::handle text, const nb::dict& keywords, nb::handle progress) {
  const std::string_view program = view_of(text);
  const Call call(keywords, inputs_of(text, keywords), progress);
  const nb::gil_scoped_release released;
  return {simulate(program, call.operands, call.options), call.returns_tuple};
}

Run run_graph(nb::handle file, const Names& inputs, const nb::dict& keywords, nb::handle progress) {
  const std::string path = to_path(file).string();
  const Call call(keywords, inputs, progress);
  const nb::gil_scoped_release released;
  return {simulate_graph(path, call.operands, call.options)};
}

/// `source` is the bitstream's bytes, or else its path.
Run run_bitstream(nb::handle source, const Names& inputs, const nb::dict& keywords,
                  nb::handle progress) {
  Call call(keywords, inputs, progress);
  call.options.target = call.target.value_or("onyx");
  const bool is_file = !PyBytes_Check(source.ptr());
  const std::string name = is_file ? to_path(source).string() : "the bitstream";
  const std::string bytes =
      is_file ? load_bitstream(name)
              : std::string(PyBytes_AS_STRING(source.ptr()), PyBytes_GET_SIZE(source.ptr()));
  const nb::gil_scoped_release released;
  Run run{simulate_bitstream(bytes, call.operands, call.options, name)};
  run.returns_tuple = run.simulation.outputs.size() > 1;
  return run;
}

/// As JSON, and as a table. Unless `run_trials` is None, it runs the simulations.
std::pair<std::string, std::string> explore_program(nb::handle text, const nb::dict& keywords,
                                                    nb::handle progress, nb::handle run_trials) {
  const std::string_view program = view_of(text);
  const Call call(keywords, inputs_of(text, keywords), progress, /*sweeps=*/true);
  const RunTrials runner = run_trials.is_none() ? nullptr : to_runner(run_trials);
  const nb::gil_scoped_release released;
  const Exploration exploration = explore(program, call.operands, call.options, call.sweep, runner);
  return {to_json(exploration), to_text(exploration)};
}

nb::object run_one_trial(nb::handle text, const nb::dict& keywords, nb::handle progress,
                         nb::handle asked) {
  const std::string_view program = view_of(text);
  const Call call(keywords, inputs_of(text, keywords), progress, /*sweeps=*/true);
  const Trial trial = to_trial(asked);
  const TrialResult result = [&] {
    const nb::gil_scoped_release released;
    return run_trial(program, call.operands, call.options, trial);
  }();
  return from_trial_result(result);
}

/// Bytes, since the names in a graph's file need not be UTF-8.
nb::list graphs_of(const Run& run) {
  nb::list graphs;
  for (const StageReport& stage : run.simulation.stages) {
    graphs.append(nb::bytes(stage.dot.data(), stage.dot.size()));
  }
  return graphs;
}

nb::object bitstream_of(const Run& run) {
  const std::optional<ChipReport>& chip = run.simulation.chip;
  return chip ? nb::object(nb::bytes(chip->bitstream.data(), chip->bitstream.size())) : nb::none();
}

template <auto Write>
void write_file(const Run& run, nb::handle file) {
  const std::filesystem::path path = to_path(file);
  const nb::gil_scoped_release released;
  Write(path, run.simulation);
}

nb::dict area_of(const Chip& chip) {
  const nb::dict parts;
  for (const Share& part : chip.area()) {
    parts[part.name.c_str()] = part.value;
  }
  return parts;
}

void bind_chip(nb::module_& module) {
  nb::class_<Chip>(module, "Chip")
      .def(nb::init<>())
      .def_static(
          "read", [](nb::handle path) { return Chip::read(to_path(path)); }, "path"_a.none())
      .def("changed",
           [](const Chip& chip, const ChipSettings& changes) { return chip.with(changes); })
      .def("to_json", &Chip::to_json)
      .def("area", &area_of);
}

}  // namespace

void bind_simulation(nb::module_& module) {
  nb::class_<Run>(module, "Run")
      .def("output",
           [](const Run& run) { return from_results(run.simulation.outputs, run.returns_tuple); })
      .def("graphs", &graphs_of)
      .def("to_json", [](const Run& run) { return to_json(run.simulation); })
      .def("to_html", [](const Run& run) { return to_html(run.simulation); })
      .def("bitstream", &bitstream_of)
      .def("report", &write_file<write_report>, "path"_a.none())
      .def("save_bitstream", &write_file<save_bitstream>, "path"_a.none());
  bind_chip(module);
  module.def("simulate", &run_program, "program"_a.none(), "keywords"_a, "progress"_a);
  module.def("simulate_graph", &run_graph, "path"_a.none(), "inputs"_a, "keywords"_a, "progress"_a);
  module.def("simulate_bitstream", &run_bitstream, "source"_a.none(), "inputs"_a, "keywords"_a,
             "progress"_a);
  module.def("explore", &explore_program, "program"_a.none(), "keywords"_a, "progress"_a,
             "run_trials"_a.none());
  module.def("run_trial", &run_one_trial);
}

}  // namespace fibril::python
