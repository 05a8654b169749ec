#include "onyx/machine/static_array.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "onyx/machine/global_buffer.hpp"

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

}  // namespace

template <class Item>
StaticArray<Item>::StaticArray(const Chip& chip, const Configuration& configuration,
                               const Checks& checks, GlobalBuffer& buffer, Activity& counts)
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

template <class Item>
void StaticArray<Item>::add_tile(const Site& site, const Core& core, const Readings& readings,
                                 GlobalBuffer& buffer, Activity& counts) {
  Tile& tile = tiles_[site] = {site, core.mode};
  if (core.mode == Mode::Alu) {
    tile.core = make_static_alu<Item>(chip_, core, readings, counts);
  } else if (core.mode == Mode::Rom) {
    tile.core = make_static_rom<Item>(chip_, core, counts);
  } else if (core.mode == Mode::Buffer) {
    tile.core = make_dense_memory<Item>(chip_, core, counts);
  } else if (core.mode >= Mode::Load) {
    auto dma = make_static_dma<Item>(chip_, core.mode, reading_at(readings, 0), buffer, counts);
    tile.dma = dma.get();
    tile.core = std::move(dma);
  }
  if (!tile.core || core.is_root) {
    refuse(site, core.mode, "it needs streams of tokens, and the schedule is static");
  }
  for (int port = 0; port < kInputs; ++port) {
    const Word word = core.instruction.constants[port];
    tile.constants[port] = constants_.try_emplace(word, kLongestStretch, word).first->second.data();
  }
}

template <class Item>
void StaticArray<Item>::connect(const Configuration& configuration, const Terminal& sink,
                                const TracedRoute& route) {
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

template <class Item>
void StaticArray<Item>::sort() {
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

template <class Item>
typename StaticArray<Item>::Tile& StaticArray<Item>::dma_of(const Transfer& transfer, Mode mode) {
  const Site site = dma_site(chip_, transfer.tile, mode);
  if (!tiles_.contains(site)) {
    refuse_absent_dma(site, mode);
  }
  return tiles_.at(site);
}

template <class Item>
void StaticArray<Item>::start(const StaticLaunch& launch) {
  for (Tile* tile : order_) {
    tile->core->restart();
    tile->partner.reset();
  }
  std::map<Tile*, Region> started;
  const auto start_dma = [&](const Transfer& transfer, Mode mode) -> Tile& {
    Tile& tile = dma_of(transfer, mode);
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

template <class Item>
void StaticArray<Item>::run(int cycles) {
  for (int first = 0; first < cycles; first += kLongestStretch) {
    run_window(first, std::min(kLongestStretch, cycles - first));
  }
}

template <class Item>
void StaticArray<Item>::run_window(int first, int cycles) {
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

template <class Item>
bool StaticArray<Item>::advance(Tile& tile, int first, int cycles) {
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

template <class Item>
void StaticArray<Item>::add_counts(Activity& activity) const {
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
    count_track(activity, track, use.is_registered, use.feed.source->core->tokens[use.feed.output]);
  }
}

template class StaticArray<Word>;
template class StaticArray<Shadow>;

}  // namespace fibril::onyx
