// Cores, and the streams between them, before they have places.

#pragma once

#include <string>

#include "onyx/chip/configuration.hpp"
#include "onyx/chip/shadow.hpp"

namespace fibril::onyx {

struct Cell {
  std::string name;
  Core core;
  Readings readings;
};

struct Pin {
  int cell = 0;
  int port = 0;

  auto operator<=>(const Pin&) const = default;
};

struct Net {
  Pin source;
  std::vector<Pin> sinks;
};

/// Apart from hints and the totals of accumulators, each cell comes after those that feed it.
struct Netlist {
  std::vector<Cell> cells;
  std::vector<Net> nets;
};

inline Network network_of(const Netlist& netlist, const Net& net) {
  return output_network(netlist.cells[net.source.cell].core.mode, net.source.port);
}

inline bool is_hint(const Netlist& netlist, const Net& net) {
  return netlist.cells[net.source.cell].core.mode == Mode::Intersect &&
         net.source.port >= kFirstHintOutput;
}

}  // namespace fibril::onyx
