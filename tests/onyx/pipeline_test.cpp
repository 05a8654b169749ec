#include "onyx/layout/pipeline.hpp"

#include <gtest/gtest.h>

#include "netlists.hpp"
#include "onyx/layout/layout.hpp"

namespace fibril::onyx {
namespace {

/// Cells at chosen sites, so that the length of each route is known.
struct Circuit {
  Chip chip;
  Netlist netlist;
  std::vector<Site> sites;
  std::vector<Route> routes;

  int add(Mode mode, const Site& site) {
    sites.push_back(site);
    return add_cell(netlist, mode);
  }
  void wire(const Pin& source, const Pin& sink) { add_wire(netlist, source, sink); }
  void connect() { routes = route(chip, netlist, sites).routes; }

  /// On the way to each sink of each net.
  [[nodiscard]] std::vector<int> registers() const {
    std::vector<int> counts;
    for (const Route& route : routes) {
      for (int sink = 0; sink < std::ssize(route.taps); ++sink) {
        counts.push_back(count_registers(route, sink));
      }
    }
    return counts;
  }
  std::vector<int> balanced() {
    connect();
    balance_paths(netlist, routes);
    return registers();
  }
  [[nodiscard]] CriticalPath timing() const {
    return analyse_timing(chip, configure(netlist, sites, routes));
  }
};

Circuit line(Mode source, int hops) {
  Circuit circuit;
  const int first = circuit.add(source, {source == Mode::Alu ? 4 : 3, 2});
  circuit.wire({first, 0}, {circuit.add(Mode::Alu, {circuit.sites[0].x + hops, 2}), 0});
  circuit.connect();
  return circuit;
}

TEST(Timing, AddsTheCoreAndEachHop) {
  const CriticalPath path = line(Mode::Alu, 5).timing();
  EXPECT_EQ(path.picoseconds, 700 + 5 * 160);
  EXPECT_DOUBLE_EQ(path.megahertz, 1e6 / 1500);
  EXPECT_EQ(line(Mode::Rom, 1).timing().picoseconds, 1000 + 160);
  EXPECT_EQ(line(Mode::Alu, 1).timing().megahertz, 970);
  EXPECT_EQ(analyse_timing({}, {}).megahertz, 970);
}

TEST(Timing, PutsARegisterBeforeItsWire) {
  Circuit circuit = line(Mode::Alu, 9);
  circuit.routes[0].hops[0].is_registered = true;
  EXPECT_EQ(circuit.timing().picoseconds, 9 * 160);
  circuit.routes[0].hops[2].is_registered = true;
  EXPECT_EQ(circuit.timing().picoseconds, 7 * 160);
}

TEST(Timing, EndsOnADamagedConfiguration) {
  const Chip chip = [] {
    Chip plain;
    plain.array.imran = false;
    return plain;
  }();
  Configuration loop;
  loop.drivers = {{{{1, 1}, Side::East}, {Side::South}},
                  {{{2, 1}, Side::South}, {Side::West}},
                  {{{2, 2}, Side::West}, {Side::North}},
                  {{{1, 2}, Side::North}, {Side::East}},
                  {{{-7, 900}, Side::North, 77}, {Side::East}}};
  EXPECT_EQ(analyse_timing(chip, loop).picoseconds, 4 * 160);
  loop.drivers.erase({{2, 2}, Side::West});
  EXPECT_EQ(analyse_timing(chip, loop).picoseconds, 3 * 160);
}

TEST(Pipeline, UsesTheFewestRegistersThatMeetTheClock) {
  const auto needed = [](Mode source, int hops, double megahertz = 970) {
    Circuit circuit = line(source, hops);
    circuit.chip.timing.megahertz = megahertz;
    meet_timing(circuit.chip, circuit.netlist, circuit.routes);
    EXPECT_DOUBLE_EQ(circuit.timing().megahertz, std::min(megahertz, 1e6 / 700));
    return circuit.registers()[0];
  };
  EXPECT_EQ(needed(Mode::Alu, 2), 0);
  EXPECT_EQ(needed(Mode::Alu, 8), 1);
  EXPECT_EQ(needed(Mode::Alu, 9), 2);
  EXPECT_EQ(needed(Mode::Rom, 1), 1);
  EXPECT_EQ(needed(Mode::Rom, 6), 1);
  EXPECT_EQ(needed(Mode::Rom, 7), 2);
  EXPECT_EQ(needed(Mode::Rom, 6, 500), 0);
  EXPECT_EQ(needed(Mode::Alu, 8, 5000), 2);
}

/// Cell 0 reaches cell 4 through three relays.
Circuit detour(const Site& join) {
  Circuit circuit;
  circuit.add(Mode::Intersect, {0, 5});
  for (int relay = 1; relay <= 3; ++relay) {
    circuit.wire({relay - 1, 0}, {circuit.add(Mode::Relay, {0, 5 + relay}), 0});
  }
  circuit.wire({3, 0}, {circuit.add(Mode::Alu, join), 0});
  return circuit;
}

TEST(Balance, DelaysTheEarlierPathAsFarAsItsTracksAllow) {
  for (const auto& [x, registers] : {std::pair(5, 3), std::pair(2, 2)}) {
    Circuit circuit = detour({x, 5});
    circuit.wire({0, 1}, {4, 1});
    EXPECT_EQ(circuit.balanced(), (std::vector{0, 0, 0, 0, registers}));
  }
}

TEST(Balance, DelaysOnlyTheEarlySinkOfANet) {
  Circuit circuit = detour({0, 12});
  circuit.wire({0, 0}, {4, 1});
  EXPECT_EQ(circuit.balanced(), (std::vector{0, 3, 0, 0, 0}));
}

TEST(Balance, GoesUpstreamForMoreTracks) {
  Circuit circuit = detour({4, 5});
  const int side = circuit.add(Mode::Relay, {5, 5});
  const int join = circuit.add(Mode::Alu, {6, 5});
  circuit.wire({4, 0}, {join, 0});
  circuit.wire({0, 1}, {side, 0});
  circuit.wire({side, 0}, {join, 1});
  EXPECT_EQ(circuit.balanced(), (std::vector{0, 0, 0, 0, 0, 2, 1}));
}

TEST(Balance, CountsTheRegistersThatAreOn) {
  Circuit circuit = detour({9, 5});
  circuit.wire({0, 1}, {4, 1});
  circuit.connect();
  meet_timing(circuit.chip, circuit.netlist, circuit.routes);
  balance_paths(circuit.netlist, circuit.routes);
  EXPECT_EQ(circuit.registers(), (std::vector{0, 0, 0, 2, 5}));
}

TEST(Balance, LeavesHintsAndPathsThatNeverParted) {
  Circuit circuit = detour({5, 5});
  const int other = circuit.add(Mode::Signal, {9, 9});
  const int scanner = circuit.add(Mode::ScanLevel, {15, 5});
  circuit.wire({4, 0}, {scanner, 0});
  circuit.wire({other, 0}, {scanner, 1});
  circuit.wire({0, kFirstHintOutput}, {scanner, kHintInput});
  EXPECT_EQ(circuit.balanced(), std::vector(7, 0));
}

}  // namespace
}  // namespace fibril::onyx
