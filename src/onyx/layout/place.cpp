// The schedule is that of VPR (Betz and Rose, 1997). Only the four exactly rounded operations touch
// a floating-point number, so a seed gives one placement with every compiler and library.

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <random>

#include "base/fail.hpp"
#include "onyx/layout/layout.hpp"
#include "onyx/layout/placement.hpp"

namespace fibril::onyx {
namespace {

/// The share of moves accepted at which annealing gains most. The range of a move is steered to it.
constexpr double kBestAcceptance = 0.44;
/// Here a move that adds one track is all but never accepted.
constexpr double kFrozen = Placement::kTrackCost / 10.0;
/// The moves tried at each temperature, over cells^(4/3). It trades time for shorter wires.
constexpr int kEffort = 6;
/// Below this many moves at a temperature, the share accepted is too noisy to steer by.
constexpr std::int64_t kFewestMoves = 100;

/// The tiles of one kind fill these columns between these rows.
struct Tiles {
  std::vector<int> columns;
  int top = 0;
  int bottom = 0;

  [[nodiscard]] int count() const { return static_cast<int>(columns.size()) * (bottom - top + 1); }
};

Tiles find_tiles(const Chip& chip, TileKind kind) {
  const bool is_io = kind == TileKind::Load || kind == TileKind::Store;
  Tiles tiles{.top = is_io ? 0 : 1, .bottom = is_io ? 0 : chip.array.rows};
  for (int x = 0; x < chip.array.columns; ++x) {
    if (kind_at(chip, {x, tiles.top}) == kind) {
      tiles.columns.push_back(x);
    }
  }
  return tiles;
}

constexpr std::array<std::pair<TileKind, std::string_view>, 4> kResources{
    {{TileKind::Pe, "PE tiles"},
     {TileKind::Mem, "MEM tiles"},
     {TileKind::Load, "load links"},
     {TileKind::Store, "store links"}}};

/// Slowest while some moves are accepted and some are not, which is when the order forms.
double cooling(double acceptance) {
  if (acceptance > 0.8) {
    return acceptance > 0.96 ? 0.5 : 0.9;
  }
  return acceptance > 0.15 ? 0.96 : 0.9;
}

class Annealer {
 public:
  Annealer(const Chip& chip, const Netlist& netlist, std::uint64_t seed)
      : chip_(chip), netlist_(netlist), engine_(seed) {
    for (const auto& [kind, name] : kResources) {
      tiles_[kind] = find_tiles(chip, kind);
    }
    for (const Cell& cell : netlist.cells) {
      tiles_of_.push_back(&tiles_.at(tile_for(cell.core.mode)));
    }
  }

  std::vector<Site> run(int crowding) {
    Placement placement(chip_, netlist_, scatter(), crowding);
    const double widest = std::max(chip_.array.columns, chip_.array.rows);
    double range = widest;
    // Hot enough that a cell can take a net across the array.
    double temperature = widest * Placement::kTrackCost;
    while (temperature > kFrozen) {
      const double acceptance = sweep(placement, temperature, static_cast<int>(range));
      range = std::clamp(range * (1 - kBestAcceptance + acceptance), 2.0, std::max(widest, 2.0));
      temperature *= cooling(acceptance);
    }
    sweep(placement, 0.0, static_cast<int>(range));
    return placement.sites();
  }

 private:
  int between(int low, int high) {
    const std::uint64_t count = high - low + 1;
    return low + static_cast<int>((engine_() >> 32) * count >> 32);
  }

  /// -ln u for a uniform u, with the logarithm taken as straight between powers of two.
  double exponential() {
    const std::uint64_t bits = engine_() | 1;
    const int zeros = std::countl_zero(bits);
    const double mantissa = static_cast<double>(bits << zeros >> 32) * 0x1p-31;
    return std::numbers::ln2 * (zeros + 2 - mantissa);
  }

  /// Each cell on a random tile of its kind.
  std::vector<Site> scatter() {
    std::vector<Site> sites(netlist_.cells.size());
    for (const auto& [kind, name] : kResources) {
      const Tiles& tiles = tiles_.at(kind);
      const auto need = std::ranges::count(tiles_of_, &tiles);
      if (need > tiles.count()) {
        fail(ErrorKind::Value, "the graph does not fit: it needs {} {}, and the chip has {}", need,
             name, tiles.count());
      }
      std::vector<Site> free;
      for (const int x : tiles.columns) {
        for (int y = tiles.top; y <= tiles.bottom; ++y) {
          free.push_back({x, y});
        }
      }
      for (std::size_t cell = 0; cell < sites.size(); ++cell) {
        if (tiles_of_[cell] == &tiles) {
          std::swap(free[between(0, static_cast<int>(free.size()) - 1)], free.back());
          sites[cell] = free.back();
          free.pop_back();
        }
      }
    }
    return sites;
  }

  /// One of `tiles` within `range` of `site`, or else in the next of their columns.
  Site nearby(const Tiles& tiles, const Site& site, int range) {
    const int columns = static_cast<int>(tiles.columns.size());
    const int column =
        static_cast<int>(std::ranges::lower_bound(tiles.columns, site.x) - tiles.columns.begin());
    const int reach = std::max(1, range * columns / chip_.array.columns);
    return {
        tiles.columns[between(std::max(0, column - reach), std::min(columns - 1, column + reach))],
        between(std::max(tiles.top, site.y - range), std::min(tiles.bottom, site.y + range))};
  }

  /// The moves at one temperature. Gives the share that were accepted.
  double sweep(Placement& placement, double temperature, int range) {
    const int cells = static_cast<int>(tiles_of_.size());
    std::int64_t cube_root = 1;
    while (cube_root * cube_root * cube_root < cells) {
      ++cube_root;
    }
    const std::int64_t moves = std::max(kFewestMoves, cube_root * cells * kEffort);
    std::int64_t accepted = 0;
    for (std::int64_t move = 0; move < moves; ++move) {
      const int cell = between(0, cells - 1);
      const Site home = placement.sites()[cell];
      const Site site = nearby(*tiles_of_[cell], home, range);
      const int allowance = static_cast<int>(temperature * exponential());
      accepted += site != home && placement.try_move(cell, site, allowance) ? 1 : 0;
    }
    return static_cast<double>(accepted) / static_cast<double>(moves);
  }

  const Chip& chip_;
  const Netlist& netlist_;
  std::mt19937_64 engine_;
  std::map<TileKind, Tiles> tiles_;
  std::vector<const Tiles*> tiles_of_;  ///< by cell
};

}  // namespace

std::vector<Site> place(const Chip& chip, const Netlist& netlist, std::uint64_t seed,
                        int crowding) {
  return netlist.cells.empty() ? std::vector<Site>() : Annealer(chip, netlist, seed).run(crowding);
}

}  // namespace fibril::onyx
