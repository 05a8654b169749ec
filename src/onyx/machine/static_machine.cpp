#include "onyx/machine/static_machine.hpp"

#include <variant>

#include "base/fail.hpp"
#include "onyx/machine/global_buffer.hpp"
#include "onyx/machine/static_array.hpp"

namespace fibril::onyx {
namespace {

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

using AnyArray = std::variant<StaticArray<Word>, StaticArray<Shadow>>;

AnyArray make_array(const Chip& chip, const Configuration& configuration,
                    const std::optional<Checks>& checks, GlobalBuffer& buffer, Activity& counts) {
  if (checks) {
    return AnyArray(std::in_place_type<StaticArray<Shadow>>, chip, configuration, *checks, buffer,
                    counts);
  }
  return AnyArray(std::in_place_type<StaticArray<Word>>, chip, configuration, Checks(), buffer,
                  counts);
}

}  // namespace

class StaticMachine::State {
 public:
  State(Chip description, const Configuration& configuration, std::span<const Entry> entries,
        const std::optional<Checks>& checks)
      : chip(std::move(description)),
        buffer(chip, counts.buffer),
        array(make_array(chip, configuration, checks, buffer, counts)),
        configuration_cycles(buffer.configure(entries)) {
    counts.configuration_entries = std::ssize(entries);
    for (const auto& [site, core] : configuration.cores) {
      ++tiles[tile_for(core.mode)];
    }
  }

  Chip chip;
  Activity counts;  ///< those that are kept as they happen
  GlobalBuffer buffer;
  AnyArray array;
  std::int64_t configuration_cycles;
  std::int64_t elapsed = 0;  ///< since then
  std::map<TileKind, int> tiles;
};

StaticMachine::StaticMachine(const Chip& chip, std::span<const Entry> entries,
                             const std::optional<Checks>& checks)
    : state_(std::make_unique<State>(chip, decode(chip, entries), entries, checks)) {}

StaticMachine::~StaticMachine() = default;

std::int64_t StaticMachine::configuration_cycles() const {
  return state_->configuration_cycles;
}

void StaticMachine::write(int tile, std::int64_t address, std::span<const Shadow> words) {
  state_->buffer.write(tile, address, words);
}

std::vector<Shadow> StaticMachine::read(const Region& region) {
  return state_->buffer.read(region);
}

StaticResult StaticMachine::run(const StaticLaunch& launch) {
  State& state = *state_;
  state.buffer.end_launch();  // the last one may have been cut short
  std::visit([&](auto& array) { array.start(launch); }, state.array);
  const StaticResult result = result_of(launch);
  std::visit([&](auto& array) { array.run(static_cast<int>(result.cycles)); }, state.array);
  state.buffer.end_launch();
  state.counts.pe_cycles += state.tiles[TileKind::Pe] * result.cycles;
  state.counts.mem_cycles += state.tiles[TileKind::Mem] * result.cycles;
  state.elapsed += result.cycles;
  return result;
}

void StaticMachine::wait(std::int64_t cycles) {
  state_->elapsed += cycles;
}

Activity StaticMachine::activity() const {
  Activity activity = state_->counts;
  activity.cycles = state_->configuration_cycles + state_->elapsed;
  activity.buffer.dma_cycles +=
      (state_->tiles[TileKind::Load] + state_->tiles[TileKind::Store]) * state_->elapsed;
  std::visit([&](const auto& array) { array.add_counts(activity); }, state_->array);
  return activity;
}

}  // namespace fibril::onyx
