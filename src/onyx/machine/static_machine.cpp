// An output of a cycle depends only on inputs of earlier ones, so the cores need not move in step.
// Each runs ahead as far as what feeds it allows, which gives the same words many times faster.

#include "onyx/machine/static_machine.hpp"

#include <set>
#include <variant>

#include "onyx/machine/dense_memory.hpp"
#include "onyx/machine/routes.hpp"

namespace fibril::onyx {
namespace {

[[noreturn]] void refuse(const Site& site, Mode mode, std::string_view fault) {
  fail(ErrorKind::Value, "{} cannot work: {}", describe(site, mode), fault);
}

void check_sources(const Configuration& configuration, const Site& site, const Core& core) {
  for (int port = 0; port < kInputs; ++port) {
    const Source source = core.instruction.sources[port];
    if (source == Source::Bypass) {
      refuse_input(configuration, {site, port}, "bypasses the register that a schedule counts on");
    }
    if (source == Source::Delayed && !configuration.taps.contains({site, port})) {
      refuse_input(configuration, {site, port}, "is neither a constant nor connected");
    }
  }
}

/// From the word on an input's track to that in a `Stretch`.
int input_lag(const Core& core, int port) {
  if (core.mode == Mode::Store) {
    return 0;
  }
  const bool is_delayed = port < std::ssize(core.holdings) && core.holdings[port].period == 0;
  return 1 + (is_delayed ? core.holdings[port].delay : 0);
}

bool overlap(const Region& one, const Region& other) {
  return one.tile == other.tile && one.address < other.address + other.words &&
         other.address < one.address + one.words;
}

/// The cores of a static schedule, and the delays between them.
template <class Item>
class StaticArray {
 public:
  /// Refuses a core that works only on streams of tokens, and an operand without its register.
  StaticArray(const Chip& chip, const Configuration& configuration, const Checks& checks,
              GlobalBuffer& buffer, Activity& counts)
      : chip_(chip) {
    const std::map<Terminal, TracedRoute> routes = trace_routes(chip, configuration);
    for (const auto& [site, core] : configuration.cores) {
      add_tile(site, core, checks.at(site), buffer, counts);
      if (core.mode == Mode::Alu) {
        check_sources(configuration, site, core);
      }
    }
    for (const auto& [sink, route] : routes) {
      connect(configuration, sink, route);
    }
    sort();
  }

  /// Starts every core and those DMAs at cycle 0.
  void start(const StaticLaunch& launch) {
    for (Tile* tile : order_) {
      tile->core->restart();
      tile->partner.reset();
    }
    std::map<Tile*, Region> started;
    const auto start_dma = [&](const Transfer& transfer, Mode mode) -> Tile& {
      Tile& tile = find_dma(tiles_, chip_, transfer.tile, mode);
      if (started.contains(&tile)) {
        refuse(tile.site, mode, "a launch has two transfers for it");
      }
      try {
        started[&tile] = tile.dma->start(transfer);
      } catch (const Error& error) {
        refuse(tile.site, mode, error.what());
      }
      return tile;
    };
    for (const Transfer& transfer : launch.loads) {
      start_dma(transfer, Mode::Load);
    }
    for (const Transfer& transfer : launch.stores) {
      Tile& store = start_dma(transfer, Mode::Store);
      // A load sees the stores of earlier cycles, and no others.
      for (const auto& [load, region] : started) {
        if (load != &store && overlap(region, started.at(&store))) {
          load->partner = {&store, 1};
          store.partner = {load, 0};
        }
      }
    }
  }

  void run(int cycles) {
    for (int first = 0; first < cycles; first += kLongestStretch) {
      run_window(first, std::min(kLongestStretch, cycles - first));
    }
  }

  void add_counts(Activity& activity) const {
    for (const auto& [site, tile] : tiles_) {
      activity.tiles[site] = {std::ranges::max(tile.core->tokens), tile.core->busy};
      // A PE's input registers count as a track's do.
      for (const Feed& feed : tile.feeds) {
        const auto network = static_cast<std::size_t>(input_network(tile.mode, feed.port));
        activity.register_writes[network] +=
            tile.mode == Mode::Alu ? feed.source->core->tokens[feed.output] : 0;
      }
    }
    for (const auto& [track, use] : tracks_) {
      count_track(activity, track, use.is_registered,
                  use.feed.source->core->tokens[use.feed.output]);
    }
  }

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

  struct UsedTrack {
    Feed feed;
    bool is_registered = false;
  };

  void add_tile(const Site& site, const Core& core, const Readings& readings, GlobalBuffer& buffer,
                Activity& counts) {
    Tile& tile = tiles_[site] = {site, core.mode};
    if (core.mode == Mode::Alu) {
      tile.core = std::make_unique<StaticAlu<Item>>(chip_, core, readings, counts);
    } else if (core.mode == Mode::Rom) {
      tile.core = std::make_unique<StaticRom<Item>>(chip_, core, counts);
    } else if (core.mode == Mode::Buffer) {
      tile.core = std::make_unique<StaticMemory<Item>>(chip_, core.memory, counts);
    } else if (core.mode >= Mode::Load) {
      auto dma = std::make_unique<StaticDma<Item>>(chip_, core.mode, reading_at(readings, 0),
                                                   buffer, counts);
      tile.dma = dma.get();
      tile.core = std::move(dma);
    }
    if (!tile.core || core.is_root) {
      refuse(site, core.mode, "it needs streams of tokens, and the schedule is static");
    }
    for (int port = 0; port < kInputs; ++port) {
      const Word word = core.instruction.constants[port];
      tile.constants[port] =
          constants_.try_emplace(word, kLongestStretch, word).first->second.data();
    }
  }

  void connect(const Configuration& configuration, const Terminal& sink, const TracedRoute& route) {
    const Core& core = configuration.cores.at(sink.site);
    Feed feed{&tiles_.at(route.source.site), input_lag(core, sink.port), route.source.port,
              sink.port};
    for (const Track& track : route.tracks) {
      const bool is_registered = configuration.drivers.at(track).is_registered;
      feed.lag += is_registered ? 1 : 0;
      tracks_[track] = {feed, is_registered};
    }
    if (core.mode != Mode::Alu || core.instruction.sources[sink.port] != Source::Constant) {
      Signal& signal = feed.source->outputs[feed.output];
      signal.history = std::max(signal.history, feed.lag);
      signal.words.resize(signal.history + kLongestStretch);
      tiles_.at(sink.site).feeds.push_back(feed);
    }
  }

  void sort() {
    std::set<const Tile*> entered;
    const auto visit = [&](const auto& self, Tile& tile) -> void {
      if (entered.insert(&tile).second) {
        for (const Feed& feed : tile.feeds) {
          self(self, *feed.source);
        }
        order_.push_back(&tile);
      }
    };
    for (auto& [site, tile] : tiles_) {
      visit(visit, tile);
    }
  }

  void run_window(int first, int cycles) {
    for (Tile* tile : order_) {
      tile->done = 0;
    }
    // Every loop has a lag, so each sweep gets somewhere.
    for (std::vector<Tile*> behind = order_; !behind.empty();) {
      for (Tile* tile : behind) {
        while (advance(*tile, first, cycles)) {
        }
      }
      std::erase_if(behind, [&](const Tile* tile) { return tile->done == cycles; });
    }
    for (Tile* tile : order_) {
      for (Signal& signal : tile->outputs) {
        if (signal.history > 0) {
          std::copy_n(signal.words.begin() + cycles, signal.history, signal.words.begin());
        }
      }
    }
  }

  static bool advance(Tile& tile, int first, int cycles) {
    int end =
        tile.partner ? std::min(cycles, tile.partner->source->done + tile.partner->lag) : cycles;
    for (const Feed& feed : tile.feeds) {
      end = std::min(end, feed.source->done + feed.lag);
    }
    if (end <= tile.done) {
      return false;
    }
    Stretch<Item> stretch{first + tile.done, end - tile.done, tile.constants};
    for (const Feed& feed : tile.feeds) {
      const Signal& signal = feed.source->outputs[feed.output];
      stretch.operands[feed.port] = &signal.words[signal.history + tile.done - feed.lag];
    }
    for (int output = 0; output < 2; ++output) {
      Signal& signal = tile.outputs[output];
      stretch.results[output] =
          signal.words.empty() ? nullptr : &signal.words[signal.history + tile.done];
    }
    try {
      tile.core->run(stretch);
    } catch (const Error& error) {
      refuse(tile.site, tile.mode, error.what());
    }
    tile.done = end;
    return true;
  }

  const Chip& chip_;
  std::map<Site, Tile> tiles_;
  std::vector<Tile*> order_;  // each after those that feed it, except around loops
  std::map<Item, std::vector<Item>> constants_;  // each for a whole stretch
  std::map<Track, UsedTrack> tracks_;
};

/// The stores' schedules must rise.
StaticResult result_of(const StaticLaunch& launch) {
  if (launch.stores.empty()) {
    fail(ErrorKind::Value, "a launch has no store, and so no end");
  }
  StaticResult result{.loading = kLongestLaunch};
  for (const auto& [tile, controller] : launch.stores) {
    std::int64_t last = controller.cycle;
    std::int64_t words = 1;
    for (const Controller::Loop& loop : controller.loops) {
      last += std::int64_t{loop.cycles} * (loop.extent - 1);
      words *= loop.extent;
    }
    result.cycles = std::max(result.cycles, last + 1);
    result.loading = std::min<std::int64_t>(result.loading, controller.cycle);
    result.stored += words;
  }
  if (result.cycles > kLongestLaunch) {
    fail(ErrorKind::Value, "a launch stores in cycle {}, and the cycle counter holds 0 to {}",
         result.cycles - 1, kLongestLaunch - 1);
  }
  return result;
}

}  // namespace

struct StaticMachine::State {
  std::variant<StaticArray<Word>, StaticArray<Shadow>> array;
};

StaticMachine::StaticMachine(const Chip& chip, std::span<const Entry> entries,
                             const std::optional<Checks>& checks)
    : AnyMachine(chip, entries),
      state_(checks
                 ? new State{StaticArray<Shadow>(chip_, configuration_, *checks, buffer_, counts_)}
                 : new State{StaticArray<Word>(chip_, configuration_, {}, buffer_, counts_)}) {}

StaticMachine::~StaticMachine() = default;

StaticResult StaticMachine::run(const StaticLaunch& launch) {
  buffer_.end_launch();  // the last one may have been cut short
  std::visit([&](auto& array) { array.start(launch); }, state_->array);
  const StaticResult result = result_of(launch);
  std::visit([&](auto& array) { array.run(static_cast<int>(result.cycles)); }, state_->array);
  buffer_.end_launch();
  counts_.pe_cycles += count_cores(TileKind::Pe) * result.cycles;
  counts_.mem_cycles += count_cores(TileKind::Mem) * result.cycles;
  elapsed_ += result.cycles;
  return result;
}

void StaticMachine::add_counts(Activity& activity) const {
  std::visit([&](const auto& array) { array.add_counts(activity); }, state_->array);
}

}  // namespace fibril::onyx
