// Reading an operand's block as the words that a method multiplies.

#pragma once

#include <span>
#include <vector>

#include "brgemm/method.hpp"
#include "ir/number.hpp"

namespace fibril::brgemm {

using ir::Value;

/// A *line* is a row of A or a column of B, and so runs along k.
struct Block {
  DType dtype = DType::Float32;
  /// The first item of each line, or of the first alone if the lines are neighbours in memory.
  std::vector<Value> lines;
  bool has_neighbouring_lines = false;
  /// Items from one k to the next.
  Value stride = 1;
  /// Whether it holds words, with room for whole vectors. Its stride is then from step to step.
  bool is_packed = false;
  /// Of packed complex words: the real parts of this many are followed by their imaginary parts.
  int packed_lanes = 1;

  static Block packed(const Method& method, const Value& first, const Value& width,
                      int packed_lanes = 1) {
    return {method.word(), {first}, true, width, true, packed_lanes};
  }
};

/// Some neighbouring lines of a block, as the first lanes of a vector.
struct LineRange {
  int first = 0;
  int count = 1;
  int lanes = 1;
  Value mask = true;  ///< of those lanes
};

/// One vector of all their lanes. Their number is a power of two.
Value concatenate(std::span<const Value> parts);

/// A vector of numbers as one value, with any imaginary parts after the real ones; and back.
Value words_of(const ir::Number& number);
ir::Number number_of(const Value& words, DType dtype);

/// The first `count` lanes of a vector.
Value first_lanes(ir::Builder& builder, const Value& count, int lanes);

/// The words of one step. It has `items` values of k, and zeros for the rest of its group.
Value read_step(const Method& method, const Block& block, const LineRange& lines, const Value& step,
                int items);

/// The same for one line, in every lane.
Value broadcast_step(const Method& method, const Block& block, int line, int lanes,
                     const Value& step, int items);

/// How many steps `read_steps` should be asked for at once.
int steps_per_read(const Method& method, const Block& block, int lanes);

/// The words of that many whole steps. Lines that run along memory are transposed in registers.
std::vector<Value> read_steps(const Method& method, const Block& block, const LineRange& lines,
                              const Value& first_step);

}  // namespace fibril::brgemm
