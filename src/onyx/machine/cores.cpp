#include "onyx/machine/cores.hpp"

#include "base/fail.hpp"

namespace fibril::onyx {
namespace {

constexpr std::int64_t kWordValues = std::int64_t{1} << 16;

void require(bool is_present, std::string_view primitive) {
  if (!is_present) {
    fail(ErrorKind::Value, "it needs primitives.{}, which this chip does not have", primitive);
  }
}

BlockPointer make_dense_block(Context& context, const Node& node) {
  sam::LevelBuffer& level = context.dense_levels[node.site];
  level.is_dense = true;
  level.extent = node.core->extent;
  level.most_positions = kWordValues;
  return node.core->mode == Mode::Locate ? sam::make_locator(level, 1)
                                         : sam::make_scanner(level, node.core->mode == Mode::Count);
}

}  // namespace

BlockPointer make_core(Context& context, const Node& node) {
  const Core& core = *node.core;
  const Chip::Primitives& primitives = context.chip.primitives;
  switch (core.mode) {
    case Mode::Alu: return make_alu(context, node);
    case Mode::Relay: return make_relay();
    case Mode::Intersect:
      return node.sends_hints ? sam::make_hinting_intersecter({1, 1})
                              : sam::make_intersecter({1, 1});
    case Mode::Union: return sam::make_unioner({1, 1});
    case Mode::Signal: return sam::make_signal_generator();
    case Mode::Repeat: return sam::make_repeater();
    case Mode::Reduce: return sam::make_scalar_reducer(make_adder(context, node));
    case Mode::ReduceVector:
      require(primitives.vector_reducer, "vector_reducer");
      return sam::make_accumulator(make_adder(context, node), 1);
    case Mode::DropFibers: return sam::make_fiber_dropper();
    case Mode::DropValues: return sam::make_value_dropper();
    case Mode::ScanLevel:
      require(primitives.skipping || !node.inputs[kHintInput], "skipping");
      return make_level_scanner(context);
    case Mode::Locate: require(primitives.locator, "locator"); [[fallthrough]];
    case Mode::ScanDense:
    case Mode::Count: return make_dense_block(context, node);
    case Mode::ReadValues: return make_value_reader(context);
    case Mode::Rom: return make_rom(context, core.rom);
    case Mode::WriteLevel:
    case Mode::WriteValues: return make_writer(context, core.mode == Mode::WriteLevel);
    case Mode::Buffer: fail(ErrorKind::Value, "it needs a static schedule");
    default: internal_error("a mode without a core");
  }
}

}  // namespace fibril::onyx
