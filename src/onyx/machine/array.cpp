#include "onyx/machine/array.hpp"

#include <utility>

#include "base/fail.hpp"

namespace fibril::onyx {
namespace {

constexpr std::int64_t kWordValues = std::int64_t{1} << 16;

void require(bool is_present, std::string_view primitive) {
  if (!is_present) {
    fail(ErrorKind::Value, "it needs primitives.{}, which this chip does not have", primitive);
  }
}

}  // namespace

void blame(const Node& node, const Error& error) {
  fail(error.kind(), "{} cannot work: {}", describe(node), error.what());
}

CoreArray::CoreArray(const Circuit& circuit, sam::Schedule& schedule, Context& context,
                     GlobalBuffer& buffer)
    : circuit_(circuit), schedule_(schedule), context_(context), buffer_(buffer) {
  for (const Node& node : circuit.nodes) {
    try {
      schedule.add(*blocks_.emplace_back(node.core ? make_block(node) : make_relay()));
    } catch (const Error& error) {
      blame(node, error);
    }
  }
  for (int node = 0; node < std::ssize(blocks_); ++node) {
    for (int port = 0; port < kInputs; ++port) {
      if (circuit.nodes[node].inputs[port]) {
        connect(node, port);
      }
    }
  }
}

BlockPointer CoreArray::make_block(const Node& node) {
  const Core& core = *node.core;
  const Chip::Primitives& primitives = context_.chip.primitives;
  switch (core.mode) {
    case Mode::Alu: return make_alu(context_, node);
    case Mode::Relay: return make_relay();
    case Mode::Intersect:
      return sends_hints(node) ? sam::make_hinting_intersecter({1, 1})
                               : sam::make_intersecter({1, 1});
    case Mode::Union: return sam::make_unioner({1, 1});
    case Mode::Signal: return sam::make_signal_generator();
    case Mode::Repeat: return sam::make_repeater();
    case Mode::Reduce: return sam::make_scalar_reducer(make_adder(context_, node));
    case Mode::ReduceVector:
      require(primitives.vector_reducer, "vector_reducer");
      return sam::make_accumulator(make_adder(context_, node), 1);
    case Mode::DropFibers: return sam::make_fiber_dropper();
    case Mode::DropValues: return sam::make_value_dropper();
    case Mode::ScanLevel:
      require(primitives.skipping || !node.inputs[kHintInput], "skipping");
      return make_level_scanner(context_);
    case Mode::Locate: require(primitives.locator, "locator"); [[fallthrough]];
    case Mode::ScanDense:
    case Mode::Count: return make_dense_block(node);
    case Mode::ReadValues: return make_value_reader(context_);
    case Mode::Rom: return make_rom(context_, core.rom);
    case Mode::WriteLevel:
    case Mode::WriteValues: return make_writer(context_, core.mode == Mode::WriteLevel);
    case Mode::Buffer: fail(ErrorKind::Value, "it needs a static schedule");
    case Mode::Load:
    case Mode::Store: return make_dma(node);
  }
  internal_error("a mode without a core");
}

BlockPointer CoreArray::make_dense_block(const Node& node) {
  sam::LevelBuffer& level = dense_levels_[node.site];
  level.is_dense = true;
  level.extent = node.core->extent;
  level.most_positions = kWordValues;
  return node.core->mode == Mode::Locate ? sam::make_locator(level, 1)
                                         : sam::make_scanner(level, node.core->mode == Mode::Count);
}

BlockPointer CoreArray::make_dma(const Node& node) {
  if (node.core->is_root) {
    fail(ErrorKind::Value, "a DMA cannot be a root");
  }
  std::unique_ptr<Dma> dma =
      node.core->mode == Mode::Load ? make_load(context_, buffer_) : make_store(context_, buffer_);
  dmas_[node.site] = dma.get();
  return dma;
}

bool CoreArray::sends_hints(const Node& node) const {
  return std::ranges::any_of(circuit_.tracks, [&](const auto& track) {
    const Origin& origin = track.second.origin;
    return origin.output >= kFirstHintOutput && &circuit_.nodes[origin.node] == &node;
  });
}

// Ready passes through a register within the cycle, so a chain of them takes a token whenever it
// has a free slot anywhere. That is a queue with their slots, and their delay.
void CoreArray::connect(int node, int port) {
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

void CoreArray::reset(int node) {
  sam::Block& block = *blocks_[node];
  block.reset();
  std::ranges::for_each(block.in, &sam::Queue::clear);
  const std::optional<Core>& core = circuit_.nodes[node].core;
  if (core && core->is_root) {
    block.in[0].push({0});
    block.in[0].push(sam::kDone);
  }
}

bool CoreArray::set_extent(const Site& site, Word extent) {
  const auto level = dense_levels_.find(site);
  if (level == dense_levels_.end()) {
    fail(ErrorKind::Value, "a launch sets an extent at ({}, {}), where there is no dense level",
         site.x, site.y);
  }
  return std::exchange(level->second.extent, extent) != extent;
}

Dma* CoreArray::dma_at(const Site& site) const {
  const auto dma = dmas_.find(site);
  return dma == dmas_.end() ? nullptr : dma->second;
}

std::string CoreArray::describe_deadlock(int first, int end) const {
  std::string text;
  for (int number = first; number < end; ++number) {
    const Node& node = circuit_.nodes[number];
    std::vector<int> held;
    std::vector<int> awaited;
    for (int port = 0; node.core && port < kInputs; ++port) {
      // A MEM is done with its link once it is loaded.
      const bool is_stream =
          port == 0 || tile_for(node.core->mode) == TileKind::Pe || node.core->mode == Mode::Locate;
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

std::int64_t CoreArray::tokens_of(const Origin& origin) const {
  return blocks_[origin.node]->out[origin.output].tokens;
}

void CoreArray::add_counts(Activity& activity) const {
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
    activity.stream_steps += tile_for(mode) == TileKind::Pe && mode != Mode::Alu ? counts.busy : 0;
    activity.mem_steps += tile_for(mode) == TileKind::Mem ? counts.busy : 0;
    for (const std::optional<Wire>& wire : node.inputs) {
      activity.fifo_writes += wire ? tokens_of(wire->origin) : 0;
    }
  }
  for (const auto& [track, use] : circuit_.tracks) {
    count_track(activity, track, use.is_registered, tokens_of(use.origin));
  }
}

}  // namespace fibril::onyx
