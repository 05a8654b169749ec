// One stage as streams of words. Every node gives a word at each position of the stage's loops.

#pragma once

#include <stdexcept>

#include "lang/affine.hpp"
#include "onyx/chip/shadow.hpp"

namespace fibril::onyx::dense {

using lang::Affine;

inline constexpr int kMostLoops = 16;
inline constexpr int kNone = -1;
/// A PE's operands from this one on are bits.
inline constexpr int kFirstBit = 3;

/// Steps of each loop.
using Shift = std::array<int, kMostLoops>;

/// A constant, or what a node gives `shift` further on.
struct Operand {
  int node = kNone;
  Word constant = 0;
  Shift shift{};
  Reading reading;

  auto operator<=>(const Operand&) const = default;
};

Operand shifted(Operand operand, const Shift& shift);

struct Node {
  enum class Kind : std::uint8_t {
    Read,   ///< `Graph::reads[source]`
    Total,  ///< what lane `source` gave in the last pass of a reduction
    Pe,
    Rom,  ///< `Graph::tables[source]`
  };

  Kind kind = Kind::Pe;
  /// Until instructions are selected: an operation on the first two operands. Of `instruction`,
  /// only the signed flag is then set.
  std::optional<Basic> basic;
  Instruction instruction;
  std::array<Operand, 6> operands{};
  int source = kNone;
  std::string name;
  Readings inner_readings;  ///< of a compound
};

/// Of a tensor in the host's memory. With no tensor, it gives the value of its one subscript.
struct Read {
  int tensor = kNone;
  std::vector<Affine> subscripts;  ///< of the loops

  [[nodiscard]] bool uses(int loop) const;

  auto operator<=>(const Read&) const = default;
};

/// One unrolled copy of the result.
struct Lane {
  Operand value;
  std::vector<Affine> subscripts;
};

struct Graph {
  std::vector<Node> nodes;  ///< each after its operands
  std::vector<Read> reads;
  std::vector<std::vector<Word>> tables;
  std::vector<Lane> lanes;
  Word identity = 0;  ///< of a reduction

  [[nodiscard]] int count(Node::Kind kind) const;
};

/// Drops what no lane needs. A bit cannot wait in a register file, so each of its users gets a
/// copy of the PE that makes it.
Graph prune(const Graph& graph);

/// A lack of some resource, which less unrolling or a smaller stage may cure.
struct DoesNotFit : std::runtime_error {
  using runtime_error::runtime_error;
};

void require_supply(std::int64_t need, std::int64_t supply, std::string_view resource);

}  // namespace fibril::onyx::dense
