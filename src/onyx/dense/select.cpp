#include "onyx/dense/select.hpp"

#include "base/function_ref.hpp"

namespace fibril::onyx::dense {
namespace {

struct Match {
  std::array<std::optional<Operand>, kFirstBit> operands;
  std::optional<bool> is_signed;
  Readings inner_readings;
};

using Found = FunctionRef<void(const Match&)>;

class Selector {
 public:
  Selector(const Chip& chip, const Graph& graph)
      : chip_(chip), graph_(graph), users_(graph.nodes.size()), costs_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      for (const Operand& operand : node.operands) {
        count_user(operand);
      }
    }
    for (const Lane& lane : graph.lanes) {
      count_user(lane.value);
    }
  }

  Graph run() {
    Graph selected = graph_;
    for (int number = 0; number < std::ssize(graph_.nodes); ++number) {
      Node& node = selected.nodes[number];
      if (node.basic) {
        node = cover(number);
      } else if (node.kind == Node::Kind::Pe) {
        node.name += ": " + std::string(name_of(node.instruction.opcode));
      }
    }
    return prune(selected);
  }

 private:
  void count_user(const Operand& operand) {
    if (operand.node != kNone) {
      ++users_[operand.node];
    }
  }

  /// Calls `found` for each way in which `compound` gives `operand`.
  void match(const Compound& compound, const Operand& operand, Match so_far, Found found) const {
    if (!compound.basic) {
      std::optional<Operand>& bound = so_far.operands[compound.operand];
      if (!bound || *bound == operand) {
        bound = operand;
        found(so_far);
      }
    } else if (operand.node != kNone && users_[operand.node] == 1) {
      so_far.inner_readings.push_back(operand.reading);
      match_node(compound, operand, so_far, found);
    }
  }

  void match_node(const Compound& compound, const Operand& operand, Match so_far,
                  Found found) const {
    const Node& node = graph_.nodes[operand.node];
    if (node.basic != compound.basic) {
      return;
    }
    if (heeds_sign(*node.basic)) {
      if (so_far.is_signed == !node.instruction.is_signed) {
        return;
      }
      so_far.is_signed = node.instruction.is_signed;
    }
    const auto part = [&](int port) { return shifted(node.operands[port], operand.shift); };
    for (int first = 0; first < (is_commutative(*node.basic) ? 2 : 1); ++first) {
      match(compound.parts[0], part(first), so_far, [&](const Match& half) {
        is_unary(*node.basic) ? found(half)
                              : match(compound.parts[1], part(1 - first), half, found);
      });
    }
  }

  /// The PEs of the tree that it ends.
  [[nodiscard]] int cost_of(const Match& match) const {
    int cost = 1;
    for (const std::optional<Operand>& operand : match.operands) {
      const bool is_own = operand && operand->node != kNone && users_[operand->node] == 1;
      cost += is_own ? costs_[operand->node] : 0;
    }
    return cost;
  }

  Node cover(int number) {
    const Node& node = graph_.nodes[number];
    Match best{{node.operands[0]}};
    best.operands[1] = is_unary(*node.basic) ? std::nullopt : std::optional(node.operands[1]);
    Encoding encoding = encoding_of(chip_, *node.basic, node.instruction.is_signed);
    std::string name(name_of(encoding.instruction.opcode));
    for (int place = 0; place < std::ssize(chip_.pe.compounds); ++place) {
      match_node(chip_.pe.compounds[place], {number}, {}, [&](const Match& match) {
        if (cost_of(match) < cost_of(best)) {
          best = match;
          encoding = encoding_of(chip_, place, match.is_signed.value_or(true));
          name = to_string(chip_.pe.compounds[place]);
        }
      });
    }
    costs_[number] = cost_of(best);

    Node pe{.instruction = encoding.instruction,
            .name = node.name + ": " + name,
            .inner_readings = best.inner_readings};
    for (std::size_t port = 0; port < pe.operands.size(); ++port) {
      pe.operands[port].constant = encoding.instruction.constants[port];
    }
    for (int operand = 0; operand < kFirstBit; ++operand) {
      if (best.operands[operand]) {
        pe.operands[encoding.ports[operand]] = *best.operands[operand];
      }
    }
    return pe;
  }

  const Chip& chip_;
  const Graph& graph_;
  // By node.
  std::vector<int> users_;
  std::vector<int> costs_;
};

}  // namespace

Graph select_instructions(const Chip& chip, const Graph& graph) {
  return Selector(chip, graph).run();
}

}  // namespace fibril::onyx::dense
