#include "onyx/machine/machine.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "onyx/machine/dma.hpp"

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

[[noreturn]] void blame(const Node& node, const Error& error) {
  fail(error.kind(), "{} cannot work: {}", describe(node), error.what());
}

}  // namespace

/// A circuit's nodes as blocks, joined by queues that stand for its FIFOs and registers. Each block
/// has the number of its node.
class Machine::CoreArray {
 public:
  CoreArray(Machine& machine, Checks checks)
      : circuit_(trace_circuit(machine.chip_, machine.configuration_)),
        schedule_(circuit_.nodes.size()),
        context_{machine.chip_, schedule_, machine.counts_, std::move(checks)},
        buffer_(machine.buffer_) {
    for (const Node& node : circuit_.nodes) {
      try {
        add_block(node);
      } catch (const Error& error) {
        blame(node, error);
      }
    }
    for (int node = 0; node < std::ssize(blocks_); ++node) {
      for (int port = 0; port < kInputs; ++port) {
        if (circuit_.nodes[node].inputs[port]) {
          connect(node, port);
        }
      }
    }
  }

  // Groups meet only at the banks, where the earlier has priority. So each can be simulated by
  // itself, from the launch's first cycle, which is faster than all in step.
  LaunchResult run(const Launch& launch, const std::function<void()>& progress) {
    schedule_.halt();  // the last launch may have been cut short
    buffer_.end_launch();
    start(launch);
    LaunchResult result;
    std::int64_t working = 0;
    for (const int group : launch.groups) {
      result.cycles = std::max(result.cycles, run_group(groups_.at(group), progress));
      result.loading = std::max(result.loading, context_.loaded_at);
      working = std::max({working, context_.loaded_at, context_.written_at});
    }
    buffer_.end_launch();
    result.draining = result.cycles - working;
    result.stored.reserve(launch.stores.size());
    for (const Region& region : launch.stores) {
      result.stored.push_back(dma_of(region, Mode::Store).moved());
    }
    return result;
  }

  void add_counts(Activity& activity) const {
    for (int number = 0; number < std::ssize(blocks_); ++number) {
      const Node& node = circuit_.nodes[number];
      if (!node.core) {
        continue;
      }
      const Mode mode = node.core->mode;
      const sam::BlockCounts counts = schedule_.counts(number);
      const bool is_writer = mode == Mode::WriteLevel || mode == Mode::WriteValues;
      // What a queue holds beyond the FIFO is in the registers before it.
      activity.tiles[node.site] = {
          is_writer ? tokens_of({number, 1}) : counts.tokens, counts.busy, counts.stalled,
          std::min<std::int64_t>(counts.deepest_queue, context_.chip.array.fifo_depth)};
      activity.stream_steps +=
          tile_for(mode) == TileKind::Pe && mode != Mode::Alu ? counts.busy : 0;
      activity.mem_steps += tile_for(mode) == TileKind::Mem ? counts.busy : 0;
      for (const std::optional<Wire>& wire : node.inputs) {
        activity.fifo_writes += wire ? tokens_of(wire->origin) : 0;
      }
    }
    for (const auto& [track, use] : circuit_.tracks) {
      count_track(activity, track, use.is_registered, tokens_of(use.origin));
    }
  }

 private:
  void add_block(const Node& node) {
    const int number = static_cast<int>(blocks_.size());
    Group& group = groups_.try_emplace(node.group, Group{.first = number}).first->second;
    group.end = number + 1;
    const TileKind kind = node.core ? tile_for(node.core->mode) : TileKind::None;
    if (kind == TileKind::Load || kind == TileKind::Store) {
      group.stores += kind == TileKind::Store ? 1 : 0;
      std::unique_ptr<Dma> dma = make_dma(context_, buffer_, *node.core);
      dmas_[node.site] = dma.get();
      group.dmas.push_back(number);
      blocks_.push_back(std::move(dma));
    } else if (node.core) {
      ++(kind == TileKind::Pe ? group.pes : group.mems);
      blocks_.push_back(make_core(context_, node));
    } else {
      blocks_.push_back(make_relay());
    }
    schedule_.add(*blocks_.back());
  }

  // Ready passes through a register within the cycle, so a chain of them takes a token whenever it
  // has a free slot anywhere. That is a queue with their slots, and their delay.
  void connect(int node, int port) {
    const std::optional<Core>& core = circuit_.nodes[node].core;
    const Wire& wire = *circuit_.nodes[node].inputs[port];
    sam::Queue& queue = blocks_[node]->in[port];
    const bool is_hint = core && is_hint_input(core->mode, port);
    if (!is_hint) {
      queue.limit(wire.registers + (core ? context_.chip.array.fifo_depth : 1));
    }
    // The reader of a hint steps after its writer, and must not see it in the same cycle.
    if (is_hint || wire.registers > 0) {
      queue.delay(schedule_.calendar(), wire.registers);
    }
    schedule_.connect(wire.origin.node, wire.origin.output, node, port);
  }

  void reset(int node) {
    sam::Block& block = *blocks_[node];
    block.reset();
    std::ranges::for_each(block.in, &sam::Queue::clear);
    const std::optional<Core>& core = circuit_.nodes[node].core;
    if (core && core->is_root) {
      block.in[0].push({0});
      block.in[0].push(sam::kDone);
    }
  }

  void start(const Launch& launch) {
    for (const int number : launch.groups) {
      const auto group = groups_.find(number);
      if (group == groups_.end() || group->second.stores == 0) {
        fail(ErrorKind::Value, "the bitstream has no store DMA in group {}, which a launch starts",
             number);
      }
      for (int node = group->second.first; node < group->second.end; ++node) {
        reset(node);
      }
    }
    for (const Region& region : launch.loads) {
      dma_of(region, Mode::Load).start(region);
    }
    for (const Region& region : launch.stores) {
      dma_of(region, Mode::Store).start(region);
    }
    check_dmas(launch);
    for (const auto& [site, extent] : launch.extents) {
      const auto level = context_.dense_levels.find(site);
      if (level == context_.dense_levels.end()) {
        fail(ErrorKind::Value, "a launch sets an extent at ({}, {}), where there is no dense level",
             site.x, site.y);
      }
      const bool changes = std::exchange(level->second.extent, extent) != extent;
      context_.counts.configuration_entries += changes ? 1 : 0;
    }
  }

  [[nodiscard]] Dma& dma_of(const Region& region, Mode mode) const {
    return *find_dma(dmas_, context_.chip, region.tile, mode);
  }

  void check_dmas(const Launch& launch) const {
    std::size_t dmas = 0;
    for (const int group : launch.groups) {
      for (const int node : groups_.at(group).dmas) {
        if (!dmas_.at(circuit_.nodes[node].site)->is_started()) {
          fail(ErrorKind::Value, "a launch has no region for {}", describe(circuit_.nodes[node]));
        }
        ++dmas;
      }
    }
    if (launch.loads.size() + launch.stores.size() != dmas) {
      fail(ErrorKind::Value, "a launch has {} regions for the {} DMAs of its groups",
           launch.loads.size() + launch.stores.size(), dmas);
    }
  }

  std::int64_t run_group(const Group& group, const std::function<void()>& progress) {
    context_.started_at = schedule_.cycle();
    context_.unfinished_stores = group.stores;
    context_.loaded_at = context_.written_at = 0;
    schedule_.start(group.first, group.end);
    while (context_.unfinished_stores > 0) {
      if (!step()) {
        fail(ErrorKind::Value,
             "deadlock in cycle {} of a launch: streams are out of step, or array.fifo_depth is "
             "too small for them{}",
             context_.now() - 1, describe_deadlock(group));
      }
      if (context_.now() % kCyclesPerReport == 0) {
        watch(context_.now(), progress);
      }
    }
    schedule_.halt();
    context_.counts.pe_cycles += group.pes * context_.now();
    context_.counts.mem_cycles += group.mems * context_.now();
    return context_.now();
  }

  bool step() {
    try {
      return schedule_.step();
    } catch (const Error& error) {
      blame(circuit_.nodes[schedule_.stepping()], error);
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

  /// A line for each node that has tokens at one input, and none at another.
  [[nodiscard]] std::string describe_deadlock(const Group& group) const {
    std::string text;
    for (int number = group.first; number < group.end; ++number) {
      const Node& node = circuit_.nodes[number];
      std::vector<int> held;
      std::vector<int> awaited;
      for (int port = 0; node.core && port < kInputs; ++port) {
        // A MEM is done with its link once it is loaded.
        const bool is_stream = port == 0 || tile_for(node.core->mode) == TileKind::Pe ||
                               node.core->mode == Mode::Locate;
        if (node.inputs[port] && is_stream) {
          (blocks_[number]->in[port].is_empty() ? awaited : held).push_back(port);
        }
      }
      if (!held.empty() && !awaited.empty()) {
        text += fmt::format("\n  {} has tokens at input {}, and none at input {}", describe(node),
                            held[0], awaited[0]);
      }
    }
    return text;
  }

  [[nodiscard]] std::int64_t tokens_of(const Origin& origin) const {
    return blocks_[origin.node]->out[origin.output].tokens;
  }

  Circuit circuit_;
  sam::Schedule schedule_;
  Context context_;
  GlobalBuffer& buffer_;
  std::vector<BlockPointer> blocks_;
  std::map<Site, Dma*> dmas_;
  std::map<int, Group> groups_;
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
    : AnyMachine(chip, entries), array_(std::make_unique<CoreArray>(*this, std::move(checks))) {}

Machine::~Machine() = default;

LaunchResult Machine::run(const Launch& launch, const std::function<void()>& progress) {
  LaunchResult result = array_->run(launch, progress);
  elapsed_ += result.cycles;
  return result;
}

void Machine::add_counts(Activity& activity) const {
  array_->add_counts(activity);
}

}  // namespace fibril::onyx
