#include "onyx/machine/static_machine.hpp"

#include <variant>

#include "base/fail.hpp"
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

struct StaticMachine::State {
  AnyArray array;
  std::int64_t pes;
  std::int64_t mems;
};

StaticMachine::StaticMachine(const Chip& chip, std::span<const Entry> entries,
                             const std::optional<Checks>& checks)
    : AnyMachine(chip, entries),
      state_(new State{make_array(chip_, configuration_, checks, buffer_, counts_),
                       count_cores(TileKind::Pe), count_cores(TileKind::Mem)}) {}

StaticMachine::~StaticMachine() = default;

StaticResult StaticMachine::run(const StaticLaunch& launch) {
  buffer_.end_launch();  // the last one may have been cut short
  std::visit([&](auto& array) { array.start(launch); }, state_->array);
  const StaticResult result = result_of(launch);
  std::visit([&](auto& array) { array.run(static_cast<int>(result.cycles)); }, state_->array);
  buffer_.end_launch();
  counts_.pe_cycles += state_->pes * result.cycles;
  counts_.mem_cycles += state_->mems * result.cycles;
  elapsed_ += result.cycles;
  return result;
}

void StaticMachine::add_counts(Activity& activity) const {
  std::visit([&](const auto& array) { array.add_counts(activity); }, state_->array);
}

}  // namespace fibril::onyx
