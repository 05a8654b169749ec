#include "onyx/machine/machine.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "onyx/machine/array.hpp"

namespace fibril::onyx {
namespace {

constexpr std::int64_t kCyclesPerReport = 1 << 20;
/// Five nested dense loops over Onyx's MEM tiles take a fifth of it.
constexpr std::int64_t kWatchdogCycles = 1 << 27;

struct Group {
  int first = 0;  ///< of its nodes
  int end = 0;
  std::vector<int> dmas;  ///< their nodes
  int stores = 0;
  int pes = 0;
  int mems = 0;
};

}  // namespace

class Machine::State {
 public:
  State(Machine& machine, Checks checks)
      : circuit(trace_circuit(machine.chip_, machine.configuration_)),
        schedule(circuit.nodes.size()),
        context{machine.chip_, schedule, machine.counts_, std::move(checks)},
        buffer(machine.buffer_),
        array(circuit, schedule, context, buffer) {
    for (int number = 0; number < std::ssize(circuit.nodes); ++number) {
      enrol(number);
    }
  }

  // Groups meet only at the banks, where the earlier has priority. So each can be simulated by
  // itself, from the launch's first cycle, which is faster than all in step.
  LaunchResult run(const Launch& launch, const std::function<void()>& progress) {
    schedule.halt();  // the last launch may have been cut short
    buffer.end_launch();
    start(launch);
    LaunchResult result;
    std::int64_t working = 0;
    for (const int group : launch.groups) {
      result.cycles = std::max(result.cycles, run_group(groups.at(group), progress));
      result.loading = std::max(result.loading, context.loaded_at);
      working = std::max({working, context.loaded_at, context.written_at});
    }
    buffer.end_launch();
    result.draining = result.cycles - working;
    result.stored.reserve(launch.stores.size());
    for (const Region& region : launch.stores) {
      result.stored.push_back(dma_of(region, Mode::Store).moved());
    }
    return result;
  }

  Circuit circuit;
  sam::Schedule schedule;
  Context context;
  GlobalBuffer& buffer;
  CoreArray array;
  std::map<int, Group> groups;

 private:
  void enrol(int number) {
    const Node& node = circuit.nodes[number];
    Group& group = groups.try_emplace(node.group, Group{.first = number}).first->second;
    group.end = number + 1;
    switch (node.core ? tile_for(node.core->mode) : TileKind::None) {
      case TileKind::Pe: ++group.pes; break;
      case TileKind::Mem: ++group.mems; break;
      case TileKind::Store: ++group.stores; [[fallthrough]];
      case TileKind::Load: group.dmas.push_back(number); break;
      case TileKind::None: break;
    }
  }

  void start(const Launch& launch) {
    std::size_t dmas = 0;
    for (const int number : launch.groups) {
      const auto group = groups.find(number);
      if (group == groups.end() || group->second.stores == 0) {
        fail(ErrorKind::Value, "the bitstream has no store DMA in group {}, which a launch starts",
             number);
      }
      for (int node = group->second.first; node < group->second.end; ++node) {
        array.reset(node);
      }
      dmas += group->second.dmas.size();
    }
    start_dmas(launch.loads, Mode::Load);
    start_dmas(launch.stores, Mode::Store);
    check_dmas(launch, dmas);
    for (const auto& [site, extent] : launch.extents) {
      context.counts.configuration_entries += array.set_extent(site, extent) ? 1 : 0;
    }
  }

  [[nodiscard]] Dma& dma_of(const Region& region, Mode mode) const {
    const Site site = dma_site(context.chip, region.tile, mode);
    Dma* dma = array.dma_at(site);
    if (dma == nullptr) {
      refuse_absent_dma(site, mode);
    }
    return *dma;
  }

  void start_dmas(const std::vector<Region>& regions, Mode mode) const {
    for (const Region& region : regions) {
      dma_of(region, mode).start(region);
    }
  }

  void check_dmas(const Launch& launch, std::size_t dmas) const {
    for (const int group : launch.groups) {
      for (const int node : groups.at(group).dmas) {
        if (!array.dma_at(circuit.nodes[node].site)->is_started()) {
          fail(ErrorKind::Value, "a launch has no region for {}", describe(circuit.nodes[node]));
        }
      }
    }
    if (launch.loads.size() + launch.stores.size() != dmas) {
      fail(ErrorKind::Value, "a launch has {} regions for the {} DMAs of its groups",
           launch.loads.size() + launch.stores.size(), dmas);
    }
  }

  std::int64_t run_group(const Group& group, const std::function<void()>& progress) {
    context.started_at = schedule.cycle();
    context.unfinished_stores = group.stores;
    context.loaded_at = context.written_at = 0;
    schedule.start(group.first, group.end);
    while (context.unfinished_stores > 0) {
      if (!step()) {
        fail(ErrorKind::Value,
             "deadlock in cycle {} of a launch: streams are out of step, or array.fifo_depth is "
             "too small for them{}",
             context.now() - 1, array.describe_deadlock(group.first, group.end));
      }
      if (context.now() % kCyclesPerReport == 0) {
        watch(context.now(), progress);
      }
    }
    schedule.halt();
    context.counts.pe_cycles += group.pes * context.now();
    context.counts.mem_cycles += group.mems * context.now();
    return context.now();
  }

  bool step() {
    try {
      return schedule.step();
    } catch (const Error& error) {
      blame(circuit.nodes[schedule.stepping()], error);
    }
  }

  static void watch(std::int64_t cycles, const std::function<void()>& progress) {
    if (cycles >= kWatchdogCycles) {
      fail(ErrorKind::Value,
           "a launch has not ended after {} cycles; use a smaller mem.tile_side, unless the "
           "bitstream is wrong",
           cycles);
    }
    if (progress) {
      progress();
    }
  }
};

AnyMachine::AnyMachine(Chip chip, std::span<const Entry> entries)
    : chip_(std::move(chip)),
      configuration_(decode(chip_, entries)),
      buffer_(chip_, counts_.buffer),
      configuration_cycles_(buffer_.configure(entries)) {
  counts_.configuration_entries = std::ssize(entries);
}

std::int64_t AnyMachine::count_cores(TileKind kind) const {
  return std::ranges::count(configuration_.cores, kind,
                            [](const auto& core) { return tile_for(core.second.mode); });
}

Activity AnyMachine::activity() const {
  Activity activity = counts_;
  activity.cycles = configuration_cycles_ + elapsed_;
  activity.buffer.dma_cycles +=
      (count_cores(TileKind::Load) + count_cores(TileKind::Store)) * elapsed_;
  add_counts(activity);
  return activity;
}

Machine::Machine(const Chip& chip, std::span<const Entry> entries, Checks checks)
    : AnyMachine(chip, entries), state_(std::make_unique<State>(*this, std::move(checks))) {}

Machine::~Machine() = default;

LaunchResult Machine::run(const Launch& launch, const std::function<void()>& progress) {
  LaunchResult result = state_->run(launch, progress);
  elapsed_ += result.cycles;
  return result;
}

void Machine::add_counts(Activity& activity) const {
  state_->array.add_counts(activity);
}

}  // namespace fibril::onyx
