#include "onyx/dense/wiring.hpp"

#include <algorithm>
#include <limits>

#include "onyx/dense/memories.hpp"
#include "onyx/flow/netlist_builder.hpp"

namespace fibril::onyx::dense {
namespace {

/// Until it is routed: a PE's register, and one on the way to the next.
constexpr int kUsualStep = 2;

/// One input of a cell.
struct Feed {
  Pin pin;
  int lag = 0;
  std::optional<int> turn;
};

using Feeds = std::vector<std::optional<Feed>>;

class Wirer {
 public:
  Wirer(const Chip& chip, const Nest& nest, const Graph& graph, const Raster& raster, int reach)
      : chip_(chip),
        nest_(nest),
        graph_(graph),
        raster_(raster),
        reach_(reach),
        needs_(graph.nodes.size()),
        times_(graph.nodes.size()),
        taps_(graph.nodes.size()),
        turns_(graph.nodes.size()),
        total_users_(graph.lanes.size()) {}

  Wiring run() && {
    plan_times();
    for (const std::vector<int>& nodes : raster_.loads) {
      add_load(nodes);
    }
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      if (const Node::Kind kind = graph_.nodes[node].kind;
          kind == Node::Kind::Pe || kind == Node::Kind::Rom) {
        add_taps(node, add_operation(node));
      }
    }
    for (int lane = 0; lane < std::ssize(graph_.lanes); lane += raster_.turns) {
      add_store(lane);
    }
    wiring_.netlist = cells_.copies(1);
    return std::move(wiring_);
  }

 private:
  /// When a user at that time needs position 0 of its operand.
  [[nodiscard]] int need_of(const Operand& operand, int time) const {
    return time - kUsualStep - raster_.lag(operand.shift);
  }

  /// Each node works as late as it can, so only one with several users needs a buffer.
  void plan_times() {
    const auto note = [&](const Operand& operand, int time) {
      if (operand.node != kNone) {
        needs_[operand.node].push_back(need_of(operand, time));
      }
    };
    for (const Lane& lane : graph_.lanes) {
      note(lane.value, 0);
    }
    for (auto node = std::ssize(graph_.nodes) - 1; node >= 0; --node) {
      std::ranges::sort(needs_[node]);
      times_[node] = needs_[node].front();
      for (const Operand& operand : graph_.nodes[node].operands) {
        note(operand, times_[node]);
      }
    }
  }

  Pin add(std::string name, Core core, Part part, const Feeds& feeds = {}, Readings readings = {}) {
    NetlistBuilder::Inputs inputs(feeds.size());
    for (std::size_t port = 0; port < feeds.size(); ++port) {
      if (feeds[port]) {
        inputs[port] = feeds[port]->pin;
        part.lags[port] = feeds[port]->lag;
        part.turns[port] = feeds[port]->turn;
        core.instruction.sources[port] =
            core.mode == Mode::Alu ? Source::Delayed : Source::Constant;
      }
    }
    wiring_.parts.push_back(part);
    return cells_.add(std::move(name), std::move(core), std::move(inputs), std::move(readings));
  }

  void add_load(std::span<const int> nodes) {
    const Node& first = graph_.nodes[nodes[0]];
    const bool is_held = nest_.holds(graph_.reads[first.source]);
    const Pin pin = add("load " + first.name, {Mode::Load},
                        {.kind = Part::Kind::Load, .first = is_held ? 0 : first_of(nodes[0])});
    wiring_.loads.push_back(pin.cell);
    for (int turn = 0; is_held && turn < std::ssize(nodes); ++turn) {
      turns_[nodes[turn]] = turn;
      taps_[nodes[turn]][std::numeric_limits<int>::min()] = pin;
    }
    if (!is_held) {
      add_taps(nodes[0], pin);
    }
  }

  [[nodiscard]] int first_of(int node) const { return raster_.lag(raster_.bounds[node].low); }

  /// A chain of MEMs, each with two taps at most.
  void add_taps(int node, Pin pin) {
    int time = times_[node];  // of `pin`
    int written = time;       // of its MEM's input
    bool has_free_output = false;
    taps_[node][time] = pin;
    for (const int need : needs_[node]) {
      while (need - time > reach_) {
        if (has_free_output && need - written <= longest_delay(chip_)) {
          pin.port = 1;
        } else {
          pin = add(graph_.nodes[node].name + ": line buffer", {Mode::Buffer},
                    {Part::Kind::LineBuffer}, {Feed{pin}});
          written = time;
        }
        has_free_output = pin.port == 0;
        time = std::min(need, written + longest_delay(chip_));
        taps_[node][time] = pin;
      }
    }
  }

  Feed feed_of(const Operand& operand, int time) const {
    const Pin pin = std::prev(taps_[operand.node].upper_bound(need_of(operand, time)))->second;
    return {pin, raster_.lag(operand.shift), turns_[operand.node]};
  }

  Pin add_adder(std::string name, int first, const Feeds& feeds) {
    Core core{.instruction = encoding_of(chip_, Basic::Add, true).instruction};
    return add(std::move(name), core, {.first = first}, feeds);
  }

  Pin add_operation(int number) {
    const Node& node = graph_.nodes[number];
    const bool is_rom = node.kind == Node::Kind::Rom;
    Core core{is_rom ? Mode::Rom : Mode::Alu};
    if (is_rom) {
      core.rom = graph_.tables[node.source];
    } else {
      core.instruction = node.instruction;
      core.instruction.sources = {};
    }
    Feeds feeds(is_rom ? 1 : kInputs);
    std::vector<std::pair<int, int>> totals;  // the lane and the port
    int free_ports = is_rom ? 0 : kRegisterFilePorts;
    for (int port = 0; port < std::ssize(feeds); ++port) {
      const Operand& operand = node.operands[port];
      core.instruction.constants[port] = operand.constant;
      if (operand.node == kNone) {
        continue;
      }
      if (const Node& source = graph_.nodes[operand.node]; source.kind == Node::Kind::Total) {
        totals.emplace_back(source.source, port);
        core.instruction.sources[port] = Source::Delayed;
        continue;
      }
      Feed& feed = feeds[port].emplace(feed_of(operand, times_[number]));
      feed.pin.port = port >= kFirstBit ? 1 : feed.pin.port;
      if (feed.turn && free_ports-- <= 0) {
        feed = {add_adder(node.name + ": hold", first_of(number), {feed})};
      }
    }
    Readings readings;
    for (int port = 0; port < kFirstBit; ++port) {
      readings.push_back(node.operands[port].reading);
    }
    std::ranges::copy(node.inner_readings, std::back_inserter(readings));
    const Pin pin =
        add(is_rom ? node.name + ": ROM" : node.name, std::move(core),
            {.kind = is_rom ? Part::Kind::Rom : Part::Kind::Pe, .first = first_of(number)}, feeds,
            std::move(readings));
    for (const auto& [lane, port] : totals) {
      total_users_[lane].push_back({pin.cell, port});
    }
    return pin;
  }

  Feed add_accumulator(int lane, int turn) {
    const Operand& value = graph_.lanes[lane].value;
    Core core{Mode::Buffer};
    core.instruction.constants[0] = graph_.identity;
    const Pin pin =
        add(graph_.nodes[value.node].name + ": accumulator", core,
            {.kind = Part::Kind::Accumulator, .turn = turn}, {std::nullopt, feed_of(value, 0)});
    for (const Pin& user : total_users_[lane]) {
      cells_.connect(pin, user);
    }
    return {{pin.cell, 1}};
  }

  /// An accumulator gives 0 out of its turn, so adding merges them.
  void add_store(int first) {
    Feed feed = nest_.reduction ? add_accumulator(first, 0) : feed_of(graph_.lanes[first].value, 0);
    for (int turn = 1; turn < raster_.turns && first + turn < std::ssize(graph_.lanes); ++turn) {
      feed = {add_adder("merge", 0, {feed, add_accumulator(first + turn, turn)})};
    }
    wiring_.stores.push_back(add("store", {Mode::Store}, {Part::Kind::Store}, {feed},
                                 {graph_.lanes[first].value.reading})
                                 .cell);
  }

  const Chip& chip_;
  const Nest& nest_;
  const Graph& graph_;
  const Raster& raster_;
  int reach_;

  // By node.
  std::vector<std::vector<int>> needs_;
  std::vector<int> times_;
  std::vector<std::map<int, Pin>> taps_;  ///< by their times
  std::vector<std::optional<int>> turns_;

  std::vector<std::vector<Pin>> total_users_;  ///< by lane
  NetlistBuilder cells_;
  Wiring wiring_;
};

}  // namespace

int Wiring::count(TileKind kind) const {
  return static_cast<int>(std::ranges::count(
      netlist.cells, kind, [](const Cell& cell) { return tile_for(cell.core.mode); }));
}

Wiring wire(const Chip& chip, const Nest& nest, const Graph& graph, const Raster& raster,
            int reach) {
  return Wirer(chip, nest, graph, raster, reach).run();
}

}  // namespace fibril::onyx::dense
