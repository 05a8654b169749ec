#include "api/options.hpp"
#include "base/fail.hpp"
#include "exec/dispatcher.hpp"
#include "fibril/simulation.hpp"
#include "io/input.hpp"
#include "io/output.hpp"
#include "sam/custard.hpp"
#include "sam/lower.hpp"
#include "sam/simulator.hpp"
#include "sam/trace.hpp"

namespace fibril {
namespace {

/// Runs graphs one after another, each on the operands and the results so far.
class Run {
 public:
  Run(const SimulationOptions& options, Operands operands,
      std::span<const sam::Graph* const> graphs)
      : options_(options), tensors_(std::move(operands)) {
    if (options.fifo_depth && *options.fifo_depth < 1) {
      fail(ErrorKind::Value, "fifo_depth is {}, and must be at least 1", *options.fifo_depth);
    }
    for (const char* kind :
         {"scan", "repeat", "intersect", "union", "alu", "reduce", "drop", "write", "array"}) {
      simulation_.primitives[kind] = 0;
    }
    is_dense_ =
        std::ranges::all_of(tensors_, [](const auto& entry) { return entry.second.is_dense(); });
    if (options.trace) {
      trace_file_.emplace(*options.trace, false);
      trace_.emplace(graphs, [this](std::string_view text) { trace_file_->write(text); });
    }
  }

  void add_stage(const sam::Graph& graph, const Shape& shape, StageReport stage) {
    std::vector<sam::Memory> memories;
    for (const sam::Operand& operand : graph.operands) {
      memories.push_back(load(operand, operand.constant ? Tensor::full({}, *operand.constant)
                                                        : tensors_.at(operand.tensor)));
      if (!operand.constant) {
        note_format(operand.tensor, operand.format);
      }
    }
    sam::Simulator simulator(graph, std::move(memories), options_.fifo_depth, options_.skip);
    if (trace_) {
      trace_->start_stage();
    }
    const auto progress = [&](std::int64_t cycles) {
      options_.progress ? options_.progress(simulation_.cycles + cycles) : void();
    };
    stage.cycles = simulator.run(progress, trace_ ? &*trace_ : nullptr);
    stage.dot = write_graph(graph);
    simulation_.cycles += stage.cycles;
    report_blocks(graph, simulator);
    simulation_.stages.push_back(std::move(stage));
    note_format(graph.result, graph.result_format());
    const Entries entries = unload(simulator.result(), graph.result_format(), shape,
                                   graph.nodes.back().outputs[0].dtype);
    tensors_.insert_or_assign(
        graph.result,
        Tensor::from_entries(
            entries, Format::uniform(LevelKind::Compressed, static_cast<int>(shape.size()))));
  }

  /// `last` gets the format that was asked for.
  Simulation finish(const std::vector<std::string>& names, const std::string& last) {
    for (const std::string& name : simulation_.names = names) {
      const Tensor& tensor = tensors_.at(name);
      const std::optional<std::string>& format = options_.program.format;
      simulation_.outputs.push_back(format && name == last ? tensor.as_format(*format)
                                    : is_dense_            ? tensor.to_dense()
                                                           : tensor);
    }
    if (trace_) {
      trace_->finish();
      trace_file_->commit();
    }
    return std::move(simulation_);
  }

 private:
  void note_format(const std::string& tensor, const Format& format) {
    std::string& known = simulation_.formats[tensor];
    const std::string own = format.to_string();
    known += (" " + known + " ").find(" " + own + " ") != std::string::npos
                 ? ""
                 : (known.empty() ? "" : " ") + own;
  }

  void report_blocks(const sam::Graph& graph, const sam::Simulator& simulator) {
    const int first = static_cast<int>(simulation_.blocks.size());
    for (int number = 0; number < std::ssize(graph.nodes); ++number) {
      const sam::Node& node = graph.nodes[number];
      const sam::BlockCounts counts = simulator.counts(number);
      BlockReport& block = simulation_.blocks.emplace_back(
          static_cast<int>(simulation_.stages.size()), std::string(family_of(node.kind)),
          graph.name(node), counts.tokens, counts.busy, counts.stalled, counts.deepest_queue);
      for (const sam::Input& input : node.inputs) {
        if (input.port.node >= 0) {
          block.inputs.push_back(
              {first + input.port.node, std::string(name_of(graph.stream(input.port).type))});
        }
      }
      if (node.kind != sam::Kind::Signal) {  // it is half of a repeater
        ++simulation_.primitives[block.kind];
      }
    }
  }

  const SimulationOptions& options_;
  Operands tensors_;
  bool is_dense_;
  std::optional<io::Output> trace_file_;
  std::optional<sam::Trace> trace_;
  Simulation simulation_;
};

void check_target(const std::string& target) {
  if (target != "sam") {
    fail(ErrorKind::Value, "{}; use target 'sam'",
         target == "onyx" ? "the onyx target is not built yet"
                          : "there is no target '" + target + "' to simulate");
  }
}

}  // namespace

Simulation simulate(std::string_view text, const Operands& operands,
                    const SimulationOptions& options) {
  check_target(options.target);
  const lang::Program program = lang::read_program(text, api::names_of(operands));
  const plan::Request request = api::request_of(program, options.program);
  const std::vector<const Tensor*> inputs =
      api::arrange(api::tensor_names(program, program.inputs), operands);
  std::vector<Tensor> plain;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input] == nullptr) {
      api::refuse_missing(program, input);
    }
    plain.push_back(exec::as_operand(*inputs[input]));
  }
  std::vector<exec::Operand> described;
  described.reserve(plain.size());
  for (const Tensor& tensor : plain) {
    described.push_back({&tensor, false});
  }
  lang::Checked checked = lang::check(program, inputs, api::checks_of(options.program));
  checked.needs_exact_extents = true;  // scanners count to them
  plan::Plan facts = exec::planning_facts(program, checked, described, {}, false);
  const std::vector<sam::Stage> stages =
      sam::lower(program, plan::choose_statements(checked, request, std::move(facts)),
                 request.order, options.locate);

  std::vector<const sam::Graph*> graphs;
  graphs.reserve(stages.size());
  for (const sam::Stage& stage : stages) {
    graphs.push_back(&stage.graph);
  }
  Run run(options, operands, graphs);
  for (const sam::Stage& stage : stages) {
    Shape shape;
    for (const int index : stage.indices) {
      shape.push_back(checked.extents[index]);
    }
    run.add_stage(stage.graph, shape, {stage.formula, stage.order});
  }
  return run.finish(api::tensor_names(program, request.outputs),
                    program.tensors[std::ranges::max(request.outputs)].name);
}

Simulation simulate_graph(const std::string& path, const Operands& operands,
                          const SimulationOptions& options) {
  check_target(options.target);
  const Options& own = options.program;
  if (!own.order.empty() || own.fuse || own.dtype || !own.extents.empty() || !own.outputs.empty() ||
      options.locate) {
    fail(ErrorKind::Value,
         "a graph has its loops and types already; of the options of a program, it takes only "
         "format");
  }
  const io::Input input = io::load(path);
  const sam::Imported imported = sam::read_graph(input.bytes(), input.name, operands);
  Run run(options, operands, std::array{&imported.graph});
  run.add_stage(imported.graph, imported.shape,
                {imported.graph.result + " from " + std::filesystem::path(path).filename().string(),
                 imported.order});
  return run.finish({imported.graph.result}, imported.graph.result);
}

}  // namespace fibril
