#include "onyx/layout/placement.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace fibril::onyx {
namespace {

/// A net that cannot reach its cell outweighs any detour.
constexpr int kMissingTrackCost = 32 * Placement::kTrackCost;

/// Half the perimeter of its box is a net's length for up to three cells, and too little beyond.
int weight_of(int cells) {
  return std::clamp(Placement::kTrackCost + cells - 3, Placement::kTrackCost,
                    3 * Placement::kTrackCost);
}

std::vector<int> count_ports(const Netlist& netlist) {
  std::vector<std::array<int, 4>> counts(netlist.cells.size());  // in and out, on each network
  for (const Net& net : netlist.nets) {
    const int network = static_cast<int>(network_of(netlist, net));
    std::set<int> sinks;
    for (const Pin& sink : net.sinks) {
      counts[sink.cell][network] += sinks.insert(sink.cell).second ? 1 : 0;
    }
    counts[net.source.cell][2 + network] += sinks.empty() ? 0 : 1;
  }
  std::vector<int> ports(counts.size());
  std::ranges::transform(counts, ports.begin(), std::ranges::max);
  return ports;
}

}  // namespace

Placement::Placement(const Chip& chip, const Netlist& netlist, std::vector<Site> sites,
                     int crowding)
    : columns_(chip.array.columns),
      rows_(chip.array.rows),
      tracks_(chip.array.tracks),
      crowding_(crowding),
      sites_(std::move(sites)),
      occupants_(columns_ * (rows_ + 1), kFree),
      spans_of_(sites_.size()),
      ports_(count_ports(netlist)) {
  for (int cell = 0; cell < std::ssize(sites_); ++cell) {
    occupants_[index_of(sites_[cell])] = cell;
  }
  for (const Net& net : netlist.nets) {
    add_span(net);
  }
}

void Placement::add_span(const Net& net) {
  std::set<int> cells{net.source.cell};
  for (const Pin& sink : net.sinks) {
    cells.insert(sink.cell);
  }
  Span span{{cells.begin(), cells.end()}, weight_of(static_cast<int>(cells.size()))};
  span.cost = span_cost(span);
  for (const int cell : cells) {
    spans_of_[cell].push_back(static_cast<int>(spans_.size()));
  }
  spans_.push_back(std::move(span));
}

int Placement::span_cost(const Span& span) const {
  SiteBox box{sites_[span.cells.front()]};
  for (const int cell : span.cells) {
    box.extend_to(sites_[cell]);
  }
  return span.weight * (box.high.x - box.low.x + box.high.y - box.low.y);
}

/// For its neighbours, and for the tracks that it lacks at the array's edge.
int Placement::site_cost(int cell) const {
  if (cell == kFree || sites_[cell].y == 0 || (crowding_ == 0 && ports_[cell] <= tracks_)) {
    return 0;
  }
  const auto [x, y] = sites_[cell];
  int sides = 0;
  int neighbours = 0;
  for (const Site& next : {Site{x - 1, y}, Site{x + 1, y}, Site{x, y - 1}, Site{x, y + 1}}) {
    if (next.x >= 0 && next.x < columns_ && next.y >= 1 && next.y <= rows_) {
      ++sides;
      neighbours += occupants_[index_of(next)] == kFree ? 0 : 1;
    }
  }
  return crowding_ * neighbours + kMissingTrackCost * std::max(0, ports_[cell] - sides * tracks_);
}

void Placement::exchange(Site first, Site second) {
  std::swap(occupants_[index_of(first)], occupants_[index_of(second)]);
  for (const Site& site : {first, second}) {
    if (const int cell = occupants_[index_of(site)]; cell != kFree) {
      sites_[cell] = site;
    }
  }
}

bool Placement::try_move(int cell, const Site& site, int allowance) {
  const Site home = sites_[cell];
  const int other = occupants_[index_of(site)];
  int rise = -site_cost(cell) - site_cost(other);
  exchange(home, site);
  rise += site_cost(cell) + site_cost(other);

  // A span that holds both cells comes up twice, but keeps its cost.
  changes_.clear();
  for (const int moved : {cell, other}) {
    if (moved == kFree) {
      continue;
    }
    for (const int span : spans_of_[moved]) {
      const int cost = span_cost(spans_[span]);
      rise += cost - spans_[span].cost;
      changes_.emplace_back(span, cost);
    }
  }
  if (rise > allowance) {
    exchange(home, site);
    return false;
  }
  for (const auto& [span, cost] : changes_) {
    spans_[span].cost = cost;
  }
  return true;
}

}  // namespace fibril::onyx
