#include "onyx/flow/netlist_builder.hpp"

#include <algorithm>

namespace fibril::onyx {

Pin NetlistBuilder::add(std::string name, Core core, Inputs inputs, Readings readings) {
  while (!readings.empty() && readings.back() == Reading()) {
    readings.pop_back();
  }
  cells_.push_back({std::move(name), std::move(core), std::move(readings)});
  inputs_.push_back(std::move(inputs));
  return {size() - 1, 0};
}

void NetlistBuilder::connect(const Pin& source, const Pin& sink) {
  Inputs& inputs = inputs_[sink.cell];
  inputs.resize(std::max<std::size_t>(inputs.size(), sink.port + 1));
  inputs[sink.port] = source;
}

int NetlistBuilder::count(TileKind kind) const {
  return static_cast<int>(
      std::ranges::count(cells_, kind, [](const Cell& cell) { return tile_for(cell.core.mode); }));
}

Netlist NetlistBuilder::copies(int count) const {
  Netlist netlist;
  std::map<Pin, std::vector<Pin>> sinks;
  for (int copy = 0; copy < count; ++copy) {
    const int first = copy * size();
    for (int cell = 0; cell < size(); ++cell) {
      netlist.cells.emplace_back(cells_[cell]).core.group = copy;
      for (int port = 0; port < std::ssize(inputs_[cell]); ++port) {
        if (const std::optional<Pin>& source = inputs_[cell][port]) {
          sinks[{first + source->cell, source->port}].push_back({first + cell, port});
        }
      }
    }
  }
  for (auto& [source, own] : sinks) {
    netlist.nets.push_back({source, std::move(own)});
  }
  return netlist;
}

}  // namespace fibril::onyx
