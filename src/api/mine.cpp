// From programs to a chip whose PE suits them, and the report of that.

#include <cmath>
#include <nlohmann/json.hpp>

#include "api/options.hpp"
#include "base/fail.hpp"
#include "io/streams/output.hpp"
#include "onyx/chip/area.hpp"
#include "onyx/dense/compile.hpp"
#include "onyx/flow/sums.hpp"
#include "onyx/mine/mine.hpp"
#include "report/text.hpp"

namespace fibril {
namespace {

using Graphs = std::vector<onyx::dense::Graph>;
using Json = nlohmann::ordered_json;

/// Of the PE's tile. Onyx's own compounds take about half as much.
constexpr double kUsualBudget = 0.05;
/// Leaves room in a chip's name for the suffix.
constexpr std::size_t kLongestStem = 58;
constexpr std::size_t kLongestLabel = 40;

Graphs graphs_of(const onyx::Chip& chip, const Workload& workload) {
  try {
    for (const auto& [name, tensor] : workload.operands) {
      if (!tensor.is_dense()) {
        fail(ErrorKind::Value, "{} is sparse, and only dense programs are mined", name);
      }
    }
    auto [program, request, inputs, checked] =
        api::Job(workload.program, workload.operands, workload.options);
    onyx::adapt_sums(checked);
    return onyx::dense::basic_graphs(chip, program, checked, inputs);
  } catch (const Error& error) {
    fail(error.kind(), "cannot mine {}: {}", report::shorten(workload.name, kLongestLabel),
         error.what());
  }
}

void check(std::span<const Workload> workloads, const MiningOptions& options) {
  if (workloads.empty()) {
    fail(ErrorKind::Value, "mining needs a program at least");
  }
  if (options.budget && (!std::isfinite(*options.budget) || *options.budget < 0)) {
    fail(ErrorKind::Value, "the budget must be 0 or more square micrometres, not {}",
         *options.budget);
  }
  if (options.support < 1) {
    fail(ErrorKind::Value, "the support must be 1 at least, not {}", options.support);
  }
}

Chip with_compounds(const Chip& chip, const std::vector<onyx::Compound>& compounds) {
  if (compounds == chip.description().pe.compounds) {
    return chip;
  }
  Json list = Json::array();
  for (const onyx::Compound& compound : compounds) {
    list.push_back(to_string(compound));
  }
  const std::string& name = chip.description().name;
  const Json renamed = name.size() <= kLongestStem ? name + "-mined" : name;
  return chip.with({{"pe.compounds", list.dump()}, {"name", renamed.dump()}});
}

}  // namespace

Mining mine(std::span<const Workload> workloads, const MiningOptions& options) {
  check(workloads, options);
  const Chip start = options.chip ? *options.chip : Chip::read("amber");
  const onyx::Chip& before = start.description();
  std::vector<Graphs> by_workload;
  Graphs graphs;
  for (const Workload& workload : workloads) {
    const Graphs& own = by_workload.emplace_back(graphs_of(before, workload));
    graphs.insert(graphs.end(), own.begin(), own.end());
  }

  Mining mining;
  mining.tile_area = onyx::measure(before).pe;
  mining.budget = options.budget.value_or(kUsualBudget * mining.tile_area);
  onyx::Chip after = before;
  mining.subgraphs = onyx::mine::merge(
      after, graphs, onyx::mine::find_frequent(graphs, options.support), mining.budget);
  mining.chip = with_compounds(start, after.pe.compounds);
  mining.added_area = onyx::measure(after).pe - mining.tile_area;
  for (std::size_t at = 0; at < workloads.size(); ++at) {
    mining.pes.push_back({workloads[at].name, onyx::mine::count_pes(before, by_workload[at]),
                          onyx::mine::count_pes(after, by_workload[at])});
  }
  return mining;
}

std::string to_text(const Mining& mining) {
  std::vector<report::Row> ranking{
      {{"subgraph", "independent", "occurrences", "PEs saved", "area"}, "verdict"}};
  for (const Subgraph& subgraph : mining.subgraphs) {
    ranking.push_back(
        {{subgraph.compound, report::with_commas(subgraph.independent),
          report::with_commas(subgraph.occurrences), report::with_commas(subgraph.saved_pes),
          fmt::format("{:.1f}", subgraph.area)},
         subgraph.verdict});
  }
  std::vector<report::Row> counts{{{"program", "PEs before", "after"}}};
  for (const auto& [name, before, after] : mining.pes) {
    counts.push_back({{report::shorten(name, kLongestLabel), report::with_commas(before),
                       report::with_commas(after)}});
  }
  return fmt::format(
      "{}\n{}\nA PE tile of {:.0f} um2 grows by an estimated {:.1f}, of a budget of {:.1f}.\n",
      mining.subgraphs.empty() ? "No subgraph is frequent.\n" : report::tabulate(ranking, 1),
      report::tabulate(counts, 1), mining.tile_area, mining.added_area, mining.budget);
}

void save_chip(const std::filesystem::path& path, const Chip& chip) {
  io::Output output(path, /*may_compress=*/path.extension() == ".gz");
  output.write(chip.to_json());
  output.commit();
}

}  // namespace fibril
