#pragma once

// A small typed loop IR: structured control flow, explicit vectors, single assignment for values,
// and variables for what loops carry.

#include <cstdint>
#include <string>
#include <vector>

#include "fibril/scalar.hpp"

namespace fibril::ir {

/// A scalar, a vector or a pointer. Elements are never complex or bfloat16, and bool is one bit.
struct Type {
  DType element = DType::Int64;
  int lanes = 1;
  bool is_pointer = false;

  [[nodiscard]] Type with_lanes(int count) const { return {element, count, is_pointer}; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kInt64{DType::Int64};
inline constexpr Type kBool{DType::Bool};
inline constexpr Type kPointer{DType::UInt8, 1, true};

class Builder;

/// The result of an instruction, or a constant that is the same in every lane.
struct Value {
  Value() = default;
  Value(std::int64_t number) : constant(number) {}
  Value(int number) : constant(std::int64_t{number}) {}
  Value(bool truth) : type(kBool), constant(truth) {}
  explicit Value(const Scalar& number, int lanes = 1)
      : type{number.dtype(), lanes}, constant(number) {}
  Value(Builder* owner, int number, Type result) : builder(owner), id(number), type(result) {}

  [[nodiscard]] bool is_constant() const { return id < 0; }
  [[nodiscard]] bool is(std::int64_t number) const {
    return is_constant() && constant.same_value(number);
  }
  [[nodiscard]] bool is_true() const { return is(1); }
  [[nodiscard]] bool is_false() const { return is(0); }

  Builder* builder = nullptr;
  int id = -1;
  Type type;
  Scalar constant;
};

/// Arithmetic follows the operands' element type: signed, unsigned or floating-point.
enum class Opcode : std::uint8_t {
  Parameter,  ///< number `immediate` of the function
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,  ///< integers truncate, and must not divide by zero or overflow
  Min,
  Max,  ///< of integers
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,  ///< by less than the width
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  MultiplyAdd,  ///< fused where the processor can
  // Each int32 lane of the first two operands holds several items. Their products are added to the
  // third.
  DotInt16,   ///< pairs of int16
  DotBytes,   ///< four uint8 by four int8
  DotBFloat,  ///< pairs of bfloat16, into float32; subnormals may count as zero
  /// A float times 2^n, rounded once. The second operand is n as a float, and the third as an
  /// integer, of at most twice the exponent's range.
  Scale,
  Negate,
  Abs,
  Sqrt,
  Floor,
  Ceil,
  TrailingZeros,
  Pin,        ///< a float as it is, which later operations may not be merged through
  Convert,    ///< keeps the value: integers wrap, and floats saturate in an integer
  Bitcast,    ///< keeps the bits
  Broadcast,  ///< one scalar in every lane
  Compose,    ///< a vector of one scalar per lane
  Shuffle,    ///< of two operands end to end: `lanes`, or those that a third numbers, cyclically
  Ramp,       ///< 0, 1, 2, ...
  Offset,     ///< a pointer plus an index times `immediate` bytes
  Load,       ///< pointer, mask: masked lanes are not read, and give zero
  LoadInput,  ///< the same, from memory that the function never writes
  Store,      ///< pointer, value, mask
  Stream,     ///< stores a vector past the caches, at a multiple of 16 bytes
  Prefetch,
  Call,         ///< the function `name` of the run-time library, which has no effects
  CallPointer,  ///< the first operand, with the others
  Declare,      ///< a variable and its first value; without one, it is kept in memory
  Get,
  Set,
  If,     ///< condition; two blocks, of which the first is rare if `immediate` is 1
  For,    ///< begin, end, step; one block, in which the result is the counter
  Loop,   ///< one block, repeated until a `Break`
  Break,  ///< leaves the innermost `Loop`
  Return,
};

struct Instruction {
  Opcode opcode = Opcode::Return;
  int result = -1;
  Type type;
  std::vector<Value> operands;
  std::int64_t immediate = 0;
  std::vector<int> lanes;
  std::string name;  ///< a callee, or a label for the reader
  std::vector<std::vector<Instruction>> blocks;
};

using Block = std::vector<Instruction>;

/// Returns an int64 status: 0, unless a `Return` gives another.
struct Function {
  std::vector<Type> parameters;
  Block body;
  int values = 0;
};

/// The function as text. Two functions with one text are the same.
std::string print(const Function& function);

}  // namespace fibril::ir
