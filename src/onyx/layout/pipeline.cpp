#include "onyx/layout/pipeline.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace fibril::onyx {
namespace {

constexpr int kCoreCycles = 1;
constexpr int kUnbounded = std::numeric_limits<int>::max();

/// From a net's source to one of its sinks.
struct Connection {
  int net = 0;
  int sink = 0;
  int from = 0;  ///< this and the next are cells
  int to = 0;
};

/// Each cell gets the cycle in which it sees a stream's first token. A connection whose token would
/// come sooner has slack, and registers take that up.
class Balancer {
 public:
  Balancer(const Netlist& netlist, std::span<Route> routes)
      : routes_(routes),
        inputs_(netlist.cells.size()),
        outputs_(netlist.cells.size()),
        cycles_(netlist.cells.size()),
        parts_(netlist.cells.size()) {
    for (int net = 0; net < std::ssize(netlist.nets); ++net) {
      if (is_hint(netlist, netlist.nets[net])) {
        continue;
      }
      const auto& [source, sinks] = netlist.nets[net];
      for (int sink = 0; sink < std::ssize(sinks); ++sink) {
        const Connection connection{net, sink, source.cell, sinks[sink].cell};
        outputs_[connection.from].push_back(connection);
        inputs_[connection.to].push_back(connection);
      }
    }
    std::iota(parts_.begin(), parts_.end(), 0);
  }

  void run() {
    const int cells = static_cast<int>(cycles_.size());
    std::vector<bool> is_loose(cells);
    for (int cell = 0; cell < cells; ++cell) {
      schedule(cell);
      // Nothing upstream of a loose cell feeds anything else, so it can start as late as it likes.
      is_loose[cell] = std::ranges::all_of(inputs_[cell], [&](const Connection& input) {
        return is_loose[input.from] && outputs_[input.from].size() == 1;
      });
    }
    for (int cell = cells - 1; cell >= 0; --cell) {
      if (is_loose[cell]) {
        postpone(cell);
      }
      take_up_slack(cell);
      postpone(cell);
    }
  }

 private:
  [[nodiscard]] int slack(const Connection& connection) const {
    return cycles_[connection.to] - cycles_[connection.from] - kCoreCycles -
           count_registers(routes_[connection.net], connection.sink);
  }

  /// Joins the parts of the graph that feed `cell`. Parts that have not met before can wait for
  /// each other at no cost in rate, so each is shifted until its last token comes just in time.
  void schedule(int cell) {
    std::map<int, int> shifts;  // by part
    for (const Connection& input : inputs_[cell]) {
      int& shift = shifts.try_emplace(parts_[input.from], kUnbounded).first->second;
      shift = std::min(shift, slack(input));
    }
    for (int earlier = 0; earlier < cell; ++earlier) {
      if (const auto shift = shifts.find(parts_[earlier]); shift != shifts.end()) {
        cycles_[earlier] += shift->second;
        parts_[earlier] = cell;
      }
    }
  }

  /// Hands the slack that all its outputs have on to its inputs.
  void postpone(int cell) {
    int least = outputs_[cell].empty() ? 0 : kUnbounded;
    for (const Connection& output : outputs_[cell]) {
      least = std::min(least, slack(output));
    }
    cycles_[cell] += least;
  }

  void take_up_slack(int cell) {
    std::map<int, std::vector<int>> slacks;  // by net and sink
    for (const Connection& output : outputs_[cell]) {
      slacks[output.net].push_back(slack(output));
    }
    for (const auto& [net, by_sink] : slacks) {
      add_registers(routes_[net], by_sink);
    }
  }

  std::span<Route> routes_;
  // By cell.
  std::vector<std::vector<Connection>> inputs_;
  std::vector<std::vector<Connection>> outputs_;
  std::vector<int> cycles_;
  std::vector<int> parts_;  ///< the last scheduled cell that it is connected to
};

}  // namespace

void add_registers(Route& route, std::span<const int> slacks) {
  std::vector<Route::Hop>& hops = route.hops;
  // The least slack beyond each hop.
  std::vector<int> spare(hops.size(), std::numeric_limits<int>::max());
  for (std::size_t sink = 0; sink < slacks.size(); ++sink) {
    spare[route.taps[sink]] = std::min(spare[route.taps[sink]], slacks[sink]);
  }
  for (auto hop = std::ssize(hops) - 1; hop >= 0; --hop) {
    if (const int parent = hops[hop].parent; parent != Route::kSource) {
      spare[parent] = std::min(spare[parent], spare[hop]);
    }
  }
  std::vector<int> added(hops.size());  // up to each hop
  for (std::size_t hop = 0; hop < hops.size(); ++hop) {
    added[hop] = hops[hop].parent == Route::kSource ? 0 : added[hops[hop].parent];
    if (!hops[hop].is_registered && added[hop] < spare[hop]) {
      hops[hop].is_registered = true;
      ++added[hop];
    }
  }
}

int count_registers(const Route& route, int sink) {
  int count = 0;
  for (int hop = route.taps[sink]; hop != Route::kSource; hop = route.hops[hop].parent) {
    count += route.hops[hop].is_registered ? 1 : 0;
  }
  return count;
}

void balance_paths(const Netlist& netlist, std::span<Route> routes) {
  Balancer(netlist, routes).run();
}

}  // namespace fibril::onyx
