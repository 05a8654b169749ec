#include "loops/workspace.hpp"

#include "loops/hash_workspace.hpp"

namespace fibril::loops {
namespace {

constexpr int kWordShift = 6;  // 64 bits to a word, and 64 flags to a vector
constexpr int kWordBits = 1 << kWordShift;

ir::Array scratch_array(Emitter& emitter, int index, int shift, const Scalar& initial) {
  const Argument extent{Argument::Kind::Extent, emitter.plan.indices[index].origin};
  return {emitter.scratch({extent, shift, initial}), initial.dtype()};
}

}  // namespace

DenseWorkspace::DenseWorkspace(Emitter& emitter, int index, const Scalar& identity)
    : emitter_(emitter),
      identity_(identity),
      extent_(emitter.extent(index)),
      values_(scratch_array(emitter, index, 0, identity).pointer),
      bits_(scratch_array(emitter, index, kWordShift, std::int64_t{0})),
      word_flags_(scratch_array(emitter, index, kWordShift, std::uint8_t{0})),
      block_flags_(scratch_array(emitter, index, 2 * kWordShift, std::uint8_t{0})) {}

Value DenseWorkspace::touch(const Value& coordinate) const {
  const Value word = coordinate >> kWordShift;
  bits_.set(word, bits_[word] | (Value(1) << (coordinate & (kWordBits - 1))));
  word_flags_.set(word, 1);
  block_flags_.set(word >> kWordShift, 1);
  return ir::offset(values_, coordinate, size_of(identity_.dtype()));
}

/// `bits` must not be zero.
void DenseWorkspace::for_each_bit(const Value& bits, const Value& first,
                                  FunctionRef<void(const Value&)> body) const {
  const ir::Variable rest = emitter_.builder.variable(bits);
  emitter_.builder.loop(
      [&] {
        body(first + unary(ir::Opcode::TrailingZeros, rest.get()));
        rest.set(rest.get() & (rest.get() - 1));
        emitter_.builder.break_if(equal(rest.get(), 0));
      },
      "set bits");
}

/// 64 flags as the bits of a word. They are cleared.
Value DenseWorkspace::take_flags(const ir::Array& flags, const Value& first) const {
  const Value bytes = ir::load(flags.address(first), {DType::UInt8, kWordBits});
  store(flags.address(first), Value(Scalar(std::uint8_t{0}), kWordBits));
  return bitcast(differ(bytes, 0), ir::kInt64);
}

void DenseWorkspace::drain(FunctionRef<void(const Drained&)> take) const {
  const auto take_entry = [&](const Value& coordinate) {
    const Value address = ir::offset(values_, coordinate, size_of(identity_.dtype()));
    take({{coordinate}, 0, ir::load_number(address, identity_.dtype(), 1, true, false)});
    store_number(address, ir::constant_number(identity_));
  };
  const auto take_word = [&](const Value& word) {
    const Value bits = bits_[word];
    bits_.set(word, 0);
    for_each_bit(bits, word << kWordShift, take_entry);
  };
  const auto take_block = [&](const Value& block) {
    for_each_bit(take_flags(word_flags_, block << kWordShift), block << kWordShift, take_word);
  };
  emitter_.builder.for_range(
      0, (extent_ >> (2 * kWordShift)) + 1, kWordBits,
      [&](const Value& first) {
        const Value blocks = take_flags(block_flags_, first);
        emitter_.builder.when(differ(blocks, 0), [&] { for_each_bit(blocks, first, take_block); });
      },
      "drain the workspace");
}

StampWorkspace::StampWorkspace(Emitter& emitter, int index)
    : stamps_(scratch_array(emitter, index, 0, std::uint32_t{0})),
      last_(scratch_array(emitter, index, kWordBits - 1, std::uint32_t{0})),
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

}  // namespace fibril::loops
