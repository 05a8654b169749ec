// Gives each net a tree of tracks.

#pragma once

#include <span>

#include "onyx/layout/netlist.hpp"

namespace fibril::onyx {

/// The tracks of one net.
struct Route {
  static constexpr int kSource = -1;

  struct Hop {
    Track track;
    int parent = kSource;  ///< the earlier hop that feeds it, or else the net's source
    bool is_registered = false;
  };

  std::vector<Hop> hops;
  std::vector<int> taps;  ///< by sink, the hop that it selects
};

struct Routing {
  std::vector<Route> routes;  ///< by net; they are legal only if there are no conflicts
  int conflicts = 0;          ///< the streams that lack a track of their own, summed over tracks
  std::string shortage;       ///< the worst of those, with the need and the supply
};

/// By negotiated congestion. No register is on.
Routing route(const Chip& chip, const Netlist& netlist, std::span<const Site> sites);

}  // namespace fibril::onyx
