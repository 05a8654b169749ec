#include "cpu/nest/workspace.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/nest/hash_workspace.hpp"

namespace fibril::cpu {
namespace {

constexpr int kGroupShift = 6;  // a group of flags is read as the bits of one word
constexpr int kGroup = 1 << kGroupShift;
/// Leaves one item of any extent.
constexpr int kOneItemShift = 63;

ir::Array scratch_array(Emitter& emitter, int index, int shift, const Scalar& initial,
                        bool is_set = true) {
  const Argument extent{Argument::Kind::Extent, emitter.plan.indices[index].origin};
  return {emitter.scratch({.extent = extent, .shift = shift, .initial = initial, .is_set = is_set}),
          initial.dtype()};
}

std::int64_t rank_by_sorting(std::int32_t* list, std::int32_t* ranks, std::int64_t count) noexcept {
  std::sort(list, list + count);
  std::iota(ranks, ranks + count, 0);
  return 0;
}

}  // namespace

DenseWorkspace::DenseWorkspace(Emitter& emitter, int index, const Scalar& identity)
    : emitter_(emitter),
      tiers_(emitter.schedule.flag_tiers),
      identity_(identity),
      extent_(emitter.extent(index)),
      values_(scratch_array(emitter, index, 0, identity).pointer) {
  for (int tier = 0; tier < tiers_; ++tier) {
    flags_.push_back(scratch_array(emitter, index, tier * kGroupShift, std::uint8_t{0}));
  }
}

Value DenseWorkspace::touch(const Value& coordinate) const {
  for (int tier = 0; tier < tiers_; ++tier) {
    flags_[tier].set(coordinate >> (tier * kGroupShift), 1);
  }
  return ir::offset(values_, coordinate, size_of(identity_.dtype()));
}

/// Clears a group of flags, and takes each coordinate under those that were set.
void DenseWorkspace::drain_group(int tier, const Value& first,
                                 FunctionRef<void(const Value&)> take) const {
  ir::Builder& builder = emitter_.builder;
  const Value address = flags_[tier].address(first);
  const ir::Variable rest =
      builder.variable(bitcast(differ(ir::load(address, {DType::UInt8, kGroup}), 0), ir::kInt64));
  store(address, Value(Scalar(std::uint8_t{0}), kGroup));
  // Only a group of the top tier can be empty.
  builder.when(tier + 1 == tiers_ ? differ(rest.get(), 0) : true, [&] {
    builder.loop(
        [&] {
          const Value flag = first + unary(ir::Opcode::TrailingZeros, rest.get());
          if (tier == 0) {
            take(flag);
          } else {
            drain_group(tier - 1, flag << kGroupShift, take);
          }
          rest.set(rest.get() & (rest.get() - 1));
          builder.break_if(equal(rest.get(), 0));
        },
        "set flags");
  });
}

void DenseWorkspace::drain(FunctionRef<void(const Drained&)> take) const {
  const auto take_entry = [&](const Value& coordinate) {
    const Value address = ir::offset(values_, coordinate, size_of(identity_.dtype()));
    take({{coordinate}, 0, ir::load_number(address, identity_.dtype(), 1, true, false)});
    store_number(address, ir::constant_number(identity_));
  };
  emitter_.builder.for_range(
      0, (extent_ >> ((tiers_ - 1) * kGroupShift)) + 1, kGroup,
      [&](const Value& first) { drain_group(tiers_ - 1, first, take_entry); },
      "drain the workspace");
}

ListedWorkspace::ListedWorkspace(Emitter& emitter, int index, const Scalar& identity)
    : emitter_(emitter),
      identity_(identity),
      values_(scratch_array(emitter, index, 0, identity).pointer),
      flags_(scratch_array(emitter, index, 0, std::uint8_t{0})),
      list_(scratch_array(emitter, index, 0, std::int32_t{0}, false)),
      ranks_(scratch_array(emitter, index, 0, std::int32_t{0}, false)),
      count_(emitter.builder.variable(0, "listed")) {}

Value ListedWorkspace::touch(const Value& coordinate) const {
  list_.set(count_.get(), coordinate);
  count_.add(1 - flags_[coordinate]);
  flags_.set(coordinate, 1);
  return ir::offset(values_, coordinate, size_of(identity_.dtype()));
}

void ListedWorkspace::rank_by_counting() const {
  ir::Builder& builder = emitter_.builder;
  const ir::Type type{DType::Int32,
                      std::min(emitter_.plan.target.unit.bytes, int{kScratchSlack} / 2)};
  builder.for_range(0, count_.get(), type.lanes, [&](const Value& first) {
    const Value own = load(list_.address(first), type);
    const ir::Variable ranks = builder.variable(Value(Scalar(std::int32_t{0}), type.lanes));
    builder.for_range(0, count_.get(), 1, [&](const Value& other) {
      ranks.set(
          select(load(list_.address(other), {DType::Int32}) < own, ranks.get() + 1, ranks.get()));
    });
    store(ranks_.address(first), ranks.get());
  });
}

Value ListedWorkspace::drain(FunctionRef<void(const Drained&)> take) const {
  constexpr int kMostCounted = 512;
  ir::Builder& builder = emitter_.builder;
  const Value count = count_.get();
  builder.rarely(
      count > kMostCounted,
      [&] {
        call_pointer(emitter_.function(reinterpret_cast<void*>(&rank_by_sorting)), ir::kInt64,
                     {list_.pointer, ranks_.pointer, count});
      },
      [&] { rank_by_counting(); });
  builder.for_range(
      0, count, 1,
      [&](const Value& entry) {
        const Value coordinate = list_[entry];
        const Value address = ir::offset(values_, coordinate, size_of(identity_.dtype()));
        take({{coordinate},
              0,
              ir::load_number(address, identity_.dtype(), 1, true, false),
              ranks_[entry]});
        store_number(address, ir::constant_number(identity_));
        flags_.set(coordinate, 0);
      },
      "drain the workspace");
  count_.set(0);
  return count;
}

StampWorkspace::StampWorkspace(Emitter& emitter, int index)
    : stamps_(scratch_array(emitter, index, 0, std::uint32_t{0})),
      last_(scratch_array(emitter, index, kOneItemShift, std::uint32_t{0})),
      stamp_(emitter.builder.variable(last_[0], "stamp")) {}

void StampWorkspace::start_fiber() const {
  stamp_.add(1);
  last_.set(0, stamp_.get());
}

Value StampWorkspace::touch(const Value& coordinate) const {
  const Value is_new = differ(stamps_[coordinate], stamp_.get());
  stamps_.set(coordinate, stamp_.get());
  return convert(is_new, DType::Int64);
}

HashedWorkspace::HashedWorkspace(Emitter& emitter, int levels, const Scalar& identity)
    : emitter_(emitter),
      levels_(levels),
      dtype_(identity.dtype()),
      table_(emitter.scratch(
          {.extent = {Argument::Kind::Extent}, .initial = identity, .hash_levels = levels})) {}

Value HashedWorkspace::touch(const std::vector<Value>& coordinates) const {
  const ir::Array key{table_};
  for (int level = 0; level < levels_; ++level) {
    key.set(level, coordinates[level]);
  }
  return call_pointer(emitter_.function(reinterpret_cast<void*>(&HashWorkspace::touch)),
                      ir::kPointer, {table_});
}

void HashedWorkspace::drain(FunctionRef<void(const Drained&)> take) const {
  const ir::Array sorted{call_pointer(
      emitter_.function(reinterpret_cast<void*>(&HashWorkspace::drain)), ir::kPointer, {table_})};
  emitter_.builder.for_range(
      0, ir::Array{table_}[0], 1,
      [&](const Value& entry) {
        const ir::Array record{sorted.address(entry * (HashWorkspace::kKey + levels_))};
        Drained drained{
            {},
            record[HashWorkspace::kFirstNew],
            ir::load_number(record.address(HashWorkspace::kValue), dtype_, 1, true, false)};
        for (int level = 0; level < levels_; ++level) {
          drained.coordinates.push_back(record[HashWorkspace::kKey + level]);
        }
        take(drained);
      },
      "drain the workspace");
}

}  // namespace fibril::cpu
