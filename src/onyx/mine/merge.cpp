#include <algorithm>

#include "onyx/chip/datapath.hpp"
#include "onyx/dense/select.hpp"
#include "onyx/mine/mine.hpp"

namespace fibril::onyx::mine {
namespace {

/// In square micrometres. It keeps rounding from refusing what fits exactly.
constexpr double kSlack = 1e-6;

}  // namespace

int count_pes(const Chip& chip, std::span<const dense::Graph> graphs) {
  int pes = 0;
  for (const dense::Graph& graph : graphs) {
    pes += dense::select_instructions(chip, graph).count(dense::Node::Kind::Pe);
  }
  return pes;
}

std::vector<Subgraph> merge(Chip& chip, std::span<const dense::Graph> graphs,
                            std::span<const Frequent> ranked, double budget) {
  double area = alu_area(chip);
  const double largest = area + budget + kSlack;
  int pes = count_pes(chip, graphs);
  std::vector<Subgraph> subgraphs;
  for (const auto& [compound, occurrences, independent] : ranked) {
    Subgraph& subgraph =
        subgraphs.emplace_back(Subgraph{to_string(compound), occurrences, independent});
    if (std::ranges::count(chip.pe.compounds, compound) > 0) {
      subgraph.verdict = "present";
      continue;
    }
    Chip merged = chip;
    merged.pe.compounds.push_back(compound);
    const double merged_area = alu_area(merged);
    subgraph.area = merged_area - area;
    subgraph.saved_pes = pes - count_pes(merged, graphs);
    if (!fits_a_cycle(compound)) {
      subgraph.verdict = "too slow";
    } else if (subgraph.saved_pes <= 0) {
      subgraph.verdict = "no gain";
    } else if (merged_area > largest) {
      subgraph.verdict = "over budget";
    } else if (merged.pe.compounds.size() > kMostCompounds) {
      subgraph.verdict = "no opcode";
    } else {
      subgraph.verdict = "merged";
      area = merged_area;
      pes -= subgraph.saved_pes;
      chip = std::move(merged);
    }
  }
  return subgraphs;
}

}  // namespace fibril::onyx::mine
