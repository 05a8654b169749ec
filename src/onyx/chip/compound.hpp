// The operations that a PE does in one step, beyond those of the baseline.

#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "onyx/chip/pe.hpp"

namespace fibril::onyx {

/// An operation of the baseline PE on one or two words.
enum class Basic : std::uint8_t {
  Add,
  Sub,
  Mul,
  MulMid,   ///< bits 23:8 of the product
  MulHigh,  ///< bits 31:16
  Shr,
  Shl,
  And,
  Or,
  Xor,
  Not,
  Abs,
  Min,
  Max,
};

inline bool is_unary(Basic basic) {
  return basic == Basic::Not || basic == Basic::Abs;
}

inline bool is_commutative(Basic basic) {
  return !is_unary(basic) && basic != Basic::Sub && basic != Basic::Shr && basic != Basic::Shl;
}

/// Whether its word depends on the instruction's signed flag.
inline bool heeds_sign(Basic basic) {
  return basic == Basic::MulMid || basic == Basic::MulHigh || basic == Basic::Shr ||
         basic >= Basic::Abs;
}

/// A tree of basic operations, such as `add(mul(a,b),c)`. They share one signed flag.
struct Compound {
  /// Without it, this is a leaf.
  std::optional<Basic> basic;
  /// Of a leaf: 0 to 2 for a to c. Several leaves may have the same one.
  int operand = 0;
  std::vector<Compound> parts;

  bool operator==(const Compound&) const = default;
};

/// An instruction whose sources are all constants, and where its operands go.
struct Encoding {
  Instruction instruction;
  /// The PE's input for each operand of the operation.
  std::array<int, 3> ports{0, 1, 2};
};

struct Chip;

/// The opcode that does it alone, in a PE without compounds.
Opcode opcode_of(Basic basic);

Encoding encoding_of(const Chip& chip, Basic basic, bool is_signed);
/// Of the compound at that place in `chip.pe.compounds`.
Encoding encoding_of(const Chip& chip, int compound, bool is_signed);

/// `execute`, with the chip's own compounds too.
Outcome execute(const Chip& chip, const Instruction& instruction,
                const std::array<Word, 6>& operands);
void execute_burst(const Chip& chip, const Instruction& instruction, const Burst& burst);

bool has_operation(const Chip& chip, Opcode opcode);

/// What the opcode does, if that is a compound.
const Compound* compound_of(const Chip& chip, Opcode opcode);

std::string to_string(const Compound& compound);

/// The reverse. Refuses a text that is no tree of 2 to `kMostBasics` operations.
Compound parse_compound(std::string_view text);

inline constexpr int kMostBasics = 8;

int count_basics(const Compound& compound);

/// Onyx's eight, in the order of their opcodes from `MulAdd` on.
const std::vector<Compound>& onyx_compounds();

/// The cycles that a compound's operations take in turn, whose values stay in the first cache.
inline constexpr int kPieceCycles = 128;

template <class Item>
using PieceOf = std::array<Item, kPieceCycles>;

/// Up to `kPieceCycles` of a burst, from the cycle `first` on.
template <class Item>
BurstOf<Item> piece_at(BurstOf<Item> burst, int first) {
  burst.cycles = std::min(kPieceCycles, burst.cycles - first);
  for (const Item*& operand : burst.operands) {
    operand += first;
  }
  burst.words += burst.words == nullptr ? 0 : first;
  burst.bits += burst.bits == nullptr ? 0 : first;
  return burst;
}

/// Fills the piece's words by `operate(opcode, burst, number)` for each operation, after its parts.
/// Operations are numbered parents first, from `number`.
template <class Item, class Operate>
void for_each_operation(const Compound& compound, const BurstOf<Item>& piece,
                        const Operate& operate, int number = 0) {
  static constexpr auto kCarries = [] {
    std::array<PieceOf<Item>, 2> carries{};
    carries[1].fill(1);
    return carries;
  }();
  const Basic basic = compound.basic.value_or(Basic::Or);
  BurstOf<Item> own{.cycles = piece.cycles, .words = piece.words};
  own.operands.fill(kCarries[basic == Basic::Sub ? 1 : 0].data());
  std::array<PieceOf<Item>, 2> rooms;
  for (int side = 0, next = number + 1; side < std::ssize(compound.parts); ++side) {
    const Compound& part = compound.parts[side];
    if (part.basic) {
      for_each_operation(part, BurstOf<Item>{piece.cycles, piece.operands, rooms[side].data()},
                         operate, next);
      next += count_basics(part);
    }
    own.operands[basic == Basic::Shr ? 2 * side : side] =
        part.basic ? rooms[side].data() : piece.operands[part.operand];
  }
  operate(opcode_of(basic), own, number);
}

}  // namespace fibril::onyx
