#include <algorithm>
#include <map>
#include <set>

#include "onyx/chip/datapath.hpp"
#include "onyx/mine/mine.hpp"

namespace fibril::onyx::mine {
namespace {

using dense::Graph;
using dense::kNone;
using dense::Node;
using dense::Operand;

constexpr std::size_t kWordInputs = dense::kFirstBit;
/// Each more multiplies the subgraphs at a node. Five can only fit three inputs by reusing them.
constexpr std::size_t kMostOperations = 5;

/// The nodes of a tree. The last is its root.
using Occurrence = std::set<int>;

/// Every way to order the parts of its commutative operations.
std::vector<Compound> orderings_of(const Compound& compound) {
  if (!compound.basic) {
    return {compound};
  }
  std::vector<Compound> orderings;
  for (const Compound& left : orderings_of(compound.parts[0])) {
    if (is_unary(*compound.basic)) {
      orderings.push_back({compound.basic, 0, {left}});
      continue;
    }
    for (const Compound& right : orderings_of(compound.parts[1])) {
      orderings.push_back({compound.basic, 0, {left, right}});
      if (is_commutative(*compound.basic)) {
        orderings.push_back({compound.basic, 0, {right, left}});
      }
    }
  }
  return orderings;
}

/// Numbers the leaves as they first occur, and spells the tree so that operations sort first.
void rename(Compound& compound, std::map<int, int>& names, std::vector<int>& spelling) {
  if (!compound.basic) {
    compound.operand = names.try_emplace(compound.operand, names.size()).first->second;
  }
  spelling.push_back(compound.basic ? static_cast<int>(*compound.basic)
                                    : static_cast<int>(Basic::Max) + 1 + compound.operand);
  for (Compound& part : compound.parts) {
    rename(part, names, spelling);
  }
}

/// The same for trees that differ only in the order of commutative parts and the names of leaves.
Compound canonical(const Compound& compound) {
  std::map<std::vector<int>, Compound> by_spelling;
  for (Compound& ordering : orderings_of(compound)) {
    std::map<int, int> names;
    std::vector<int> spelling;
    rename(ordering, names, spelling);
    by_spelling.emplace(spelling, std::move(ordering));
  }
  return by_spelling.begin()->second;
}

/// Finds the occurrences in one graph, root by root.
class Grower {
 public:
  Grower(const Graph& graph, std::map<std::string, Frequent>& found)
      : graph_(graph), found_(found), users_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      std::ranges::for_each(node.operands, [&](const Operand& operand) { use(operand); });
    }
    std::ranges::for_each(graph.lanes, [&](const dense::Lane& lane) { use(lane.value); });
  }

  void run() {
    for (int root = 0; root < std::ssize(graph_.nodes); ++root) {
      if (graph_.nodes[root].basic) {
        seen_.clear();
        grow({root});
      }
    }
  }

 private:
  void use(const Operand& operand) {
    if (operand.node != kNone) {
      ++users_[operand.node];
    }
  }

  /// As a compound whose leaves are places in `inputs`.
  Compound cut_out(const Occurrence& occurrence, const Operand& operand, bool shares_inputs,
                   std::vector<Operand>& inputs) const {
    if (!occurrence.contains(operand.node)) {
      auto place = std::ranges::find(inputs, operand);
      if (place == inputs.end() || !shares_inputs) {
        place = inputs.insert(inputs.end(), operand);
      }
      return {.operand = static_cast<int>(place - inputs.begin())};
    }
    const Node& node = graph_.nodes[operand.node];
    const Basic basic = node.basic.value_or(Basic::Add);
    Compound compound{basic};
    for (int port = 0; port < (is_unary(basic) ? 1 : 2); ++port) {
      compound.parts.push_back(cut_out(
          occurrence, dense::shifted(node.operands[port], operand.shift), shares_inputs, inputs));
    }
    return compound;
  }

  [[nodiscard]] bool has_one_sign(const Occurrence& occurrence) const {
    std::set<bool> signs;
    for (const int number : occurrence) {
      const Node& node = graph_.nodes[number];
      if (node.basic && heeds_sign(*node.basic)) {
        signs.insert(node.instruction.is_signed);
      }
    }
    return signs.size() < 2;
  }

  void grow(const Occurrence& occurrence) {
    if (!seen_.insert(occurrence).second || !has_one_sign(occurrence)) {
      return;
    }
    // Leaves stay apart while there are inputs enough, since that compound serves the most.
    std::vector<Operand> inputs;
    Compound compound = cut_out(occurrence, {*occurrence.rbegin()}, false, inputs);
    if (inputs.size() > kWordInputs) {
      inputs.clear();
      compound = cut_out(occurrence, {*occurrence.rbegin()}, true, inputs);
    }
    if (inputs.size() <= kWordInputs && occurrence.size() > 1) {
      count(canonical(compound), occurrence);
    }
    if (occurrence.size() == kMostOperations || !fits_a_cycle(compound)) {
      return;
    }
    for (const Operand& input : inputs) {
      if (input.node != kNone && users_[input.node] == 1 && graph_.nodes[input.node].basic) {
        Occurrence larger = occurrence;
        larger.insert(input.node);
        grow(larger);
      }
    }
  }

  // Occurrences are subtrees of a forest, and come with the deepest root first. All the later ones
  // that overlap one hold its root, so taking each that is free gives a maximum independent set.
  void count(const Compound& compound, const Occurrence& occurrence) {
    const std::string text = to_string(compound);
    Frequent& frequent = found_.try_emplace(text, Frequent{compound}).first->second;
    ++frequent.occurrences;
    std::set<int>& taken = taken_[text];
    if (std::ranges::none_of(occurrence, [&](int node) { return taken.contains(node); })) {
      taken.insert(occurrence.begin(), occurrence.end());
      ++frequent.independent;
    }
  }

  const Graph& graph_;
  std::map<std::string, Frequent>& found_;
  std::vector<int> users_;                      // by node
  std::set<Occurrence> seen_;                   // at the present root
  std::map<std::string, std::set<int>> taken_;  // by compound: the nodes of its independent set
};

}  // namespace

std::vector<Frequent> find_frequent(std::span<const Graph> graphs, int support) {
  std::map<std::string, Frequent> found;
  for (const Graph& graph : graphs) {
    Grower(graph, found).run();
  }
  std::vector<Frequent> ranked;
  for (auto& [text, frequent] : found) {
    if (frequent.occurrences >= support) {
      ranked.push_back(std::move(frequent));
    }
  }
  // Of two that are as frequent, the larger saves more.
  std::ranges::stable_sort(ranked, std::greater(), [](const Frequent& frequent) {
    return std::pair(frequent.independent, count_basics(frequent.compound));
  });
  return ranked;
}

}  // namespace fibril::onyx::mine
