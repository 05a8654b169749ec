// The inner-product graph of X(i,j) = B(i,k) * C(j,k), for one MEM tile of each operand.

#pragma once

#include <algorithm>

#include "onyx/layout/layout.hpp"
#include "onyx/machine/machine.hpp"
#include "support/dice.hpp"

namespace fibril::onyx::testing {

using Matrix = std::map<std::pair<int, int>, Word>;

inline Matrix random_matrix(fibril::testing::Dice& dice, int side, int percent) {
  Matrix matrix;
  for (int place = 0; place < side * side; ++place) {
    if (dice.percent(percent)) {
      matrix[{place / side, place % side}] = dice.between(1, 9);
    }
  }
  return matrix;
}

inline Matrix multiply(const Matrix& b, const Matrix& c) {
  Matrix x;
  for (const auto& [ik, left] : b) {
    for (const auto& [jk, right] : c) {
      if (ik.second == jk.second) {
        x[{ik.first, jk.first}] += left * right;
      }
    }
  }
  return x;
}

/// What the three links of a matrix carry: its two levels, and its values.
using Blocks = std::array<std::vector<Shadow>, 3>;

inline Blocks blocks_of(const Matrix& matrix) {
  std::vector<Shadow> rows;
  std::vector<Shadow> segments{0};
  std::vector<Shadow> columns;
  std::vector<Shadow> values;
  for (const auto& [place, value] : matrix) {
    if (rows.empty() || rows.back() != place.first) {
      rows.push_back(place.first);
      segments.push_back(segments.back());
    }
    ++segments.back();
    columns.push_back(place.second);
    values.push_back(value);
  }
  const auto pack = [](std::initializer_list<std::vector<Shadow>> blocks) {
    std::vector<Shadow> words;
    for (const std::vector<Shadow>& block : blocks) {
      words.push_back(block.size());
      words.insert(words.end(), block.begin(), block.end());
    }
    return words;
  };
  return {pack({{0, static_cast<Word>(rows.size())}, rows}), pack({segments, columns}),
          pack({values})};
}

inline constexpr Pin kRoot{-1};

struct Drawing {
  void connect(const Pin& source, const Pin& sink) {
    auto net = std::ranges::find(netlist.nets, source, &Net::source);
    if (net == netlist.nets.end()) {
      net = netlist.nets.insert(net, {source, {}});
    }
    net->sinks.push_back(sink);
  }

  int add(Mode mode, const std::vector<Pin>& inputs, Opcode opcode = Opcode::Adc) {
    const int cell = static_cast<int>(netlist.cells.size());
    Core core{.mode = mode, .is_root = !inputs.empty() && inputs[0].cell < 0, .group = group};
    if (mode == Mode::Alu) {
      core.instruction = {.opcode = opcode, .sources = {Source::Bypass, Source::Bypass}};
    }
    netlist.cells.push_back({"cell " + std::to_string(cell), core});
    for (int port = core.is_root ? 1 : 0; port < std::ssize(inputs); ++port) {
      connect(inputs[port], {cell, port});
    }
    return cell;
  }

  Netlist netlist;
  int group = 0;  ///< of the next cell
};

class MatrixProduct : Drawing {
 public:
  MatrixProduct(const Chip& chip, int copies) : skips_(chip.primitives.skipping) {
    for (; group < copies; ++group) {
      add_copy();
    }
    layout_ = lay_out(chip, netlist, 0);
    entries = encode(chip, layout_.configuration);
  }

  /// Writes the operands to the buffer, and returns the launch of every copy on them.
  Launch load(Machine& machine, const Matrix& b, const Matrix& c) const {
    const std::array operands{blocks_of(b), blocks_of(c)};
    Launch launch;
    for (std::size_t at = 0; at < loads_.size(); ++at) {
      const std::vector<Shadow>& words = operands[at / 3 % 2][at % 3];
      launch.loads.push_back({layout_.sites[loads_[at]].x / 2, 0, std::ssize(words)});
      machine.write(launch.loads.back().tile, 0, words);
    }
    for (const int store : stores_) {
      launch.stores.push_back({layout_.sites[store].x / 2, kRoom, kRoom});
    }
    for (int copy = 0; copy < group; ++copy) {
      launch.groups.push_back(copy);
    }
    return launch;
  }

  /// The result of each copy.
  std::vector<Blocks> run(Machine& machine, const Launch& launch) const {
    const LaunchResult result = machine.run(launch);
    std::vector<Blocks> results(group);
    for (std::size_t at = 0; at < stores_.size(); ++at) {
      results[at / 3][at % 3] = machine.read({launch.stores[at].tile, kRoom, result.stored[at]});
    }
    return results;
  }

  std::vector<Entry> entries;

 private:
  static constexpr std::int64_t kRoom = 4096;

  Pin relayed(Pin pin, int relays) {
    return relays == 0 ? pin : relayed({add(Mode::Relay, {pin})}, relays - 1);
  }

  void add_copy() {
    std::array<Pin, 6> links;
    for (Pin& link : links) {
      link = {loads_.emplace_back(add(Mode::Load, {}))};
    }
    const int b_i = add(Mode::ScanLevel, {kRoot, links[0]});
    const int c_root = add(Mode::Repeat, {kRoot, {add(Mode::Signal, {{b_i}})}});
    const int c_j = add(Mode::ScanLevel, {{c_root}, links[3]});
    const int b_row = add(Mode::Repeat, {{b_i, 1}, {add(Mode::Signal, {{c_j}})}});
    const int b_k = add(Mode::ScanLevel, {{b_row}, links[1]});
    const int c_k = add(Mode::ScanLevel, {{c_j, 1}, links[4]});
    const int k = add(Mode::Intersect, {{b_k}, {b_k, 1}, {c_k}, {c_k, 1}});
    if (skips_) {
      connect({k, kFirstHintOutput}, {b_k, kHintInput});
      connect({k, kFirstHintOutput + 1}, {c_k, kHintInput});
    }
    const int b_values = add(Mode::ReadValues, {{k, 1}, links[2]});
    const int c_values = add(Mode::ReadValues, {{k, 2}, links[5]});
    const int sums = add(Mode::Reduce, {{add(Mode::Alu, {{b_values}, {c_values}}, Opcode::Mult0)}});
    const int kept = add(Mode::DropValues, {relayed({c_j}, 2), {sums}});
    const int rows = add(Mode::DropFibers, {relayed({b_i}, 2), {kept}});
    stores_.push_back(add(Mode::Store, {{add(Mode::WriteLevel, {{rows}})}}));
    stores_.push_back(add(Mode::Store, {{add(Mode::WriteLevel, {{rows, 1}})}}));
    stores_.push_back(add(Mode::Store, {{add(Mode::WriteValues, {{kept, 1}})}}));
  }

  bool skips_;
  Layout layout_;
  std::vector<int> loads_;
  std::vector<int> stores_;
};

}  // namespace fibril::onyx::testing
