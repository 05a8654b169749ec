// The cores of a static schedule, and the delays between them.
//
// An output of a cycle depends only on inputs of earlier ones, so the cores need not move in step.
// Each runs ahead as far as what feeds it allows, which gives the same words many times faster.

#pragma once

#include "onyx/machine/static_cores.hpp"

namespace fibril::onyx {

template <class Item>
class StaticArray {
 public:
  /// Refuses a core that works only on streams of tokens, and an operand without its register.
  StaticArray(const Chip& chip, const Configuration& configuration, const Checks& checks,
              GlobalBuffer& buffer, Activity& counts);

  /// Starts every core and those DMAs at cycle 0.
  void start(const StaticLaunch& launch);

  void run(int cycles);

  /// Adds the counts of the tiles and the tracks.
  void add_counts(Activity& activity) const;

 private:
  struct Tile;

  /// A core may do a cycle once `source` has done the one `lag` before it.
  struct Feed {
    Tile* source = nullptr;
    int lag = 0;
    int output = 0;
    int port = 0;
  };

  /// An output's words in the present window of cycles, after those of the cycles before it.
  struct Signal {
    int history = 0;
    std::vector<Item> words;  ///< none, if nothing reads it
  };

  struct Tile {
    Site site;
    Mode mode = Mode::Alu;
    std::unique_ptr<StaticCore<Item>> core;
    StaticDma<Item>* dma = nullptr;
    std::vector<Feed> feeds;
    std::optional<Feed> partner;  ///< of a DMA: the other of its tile, if they share words
    std::array<const Item*, kInputs> constants{};
    std::array<Signal, 2> outputs;
    int done = 0;  ///< cycles of the window
  };

  void add_tile(const Site& site, const Core& core, const Readings& readings, GlobalBuffer& buffer,
                Activity& counts);
  void connect(const Configuration& configuration, const Terminal& sink, const TracedRoute& route);
  void sort();
  Tile& dma_of(const Transfer& transfer, Mode mode);
  void run_window(int first, int cycles);
  static bool advance(Tile& tile, int first, int cycles);

  struct UsedTrack {
    Feed feed;
    bool is_registered = false;
  };

  const Chip& chip_;
  std::map<Site, Tile> tiles_;
  std::vector<Tile*> order_;  // each after those that feed it, except around loops
  std::map<Item, std::vector<Item>> constants_;  // each for a whole stretch
  std::map<Track, UsedTrack> tracks_;
};

}  // namespace fibril::onyx
