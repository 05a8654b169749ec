// Packing: copying lines of an operand into panels of words that a tile reads straight through.

#pragma once

#include <memory>
#include <span>

#include "brgemm/method.hpp"
#include "jit/jit.hpp"

namespace fibril::brgemm {

/// Up to a vector of lines, and where their words go.
struct LineGroup {
  const std::int64_t* lines;  ///< the offset of each line's first item
  std::int64_t count;
  std::int64_t target;  ///< the word at which its first step goes
  std::int64_t width;   ///< words from step to step
  std::int64_t are_neighbours;
  // For a packer that goes across: the line groups that this one stands for, each an item further
  // in the source, and the words between their targets.
  std::int64_t repeats = 1;
  std::int64_t pitch = 0;
};

class Packer {
 public:
  /// For lines of `dtype` whose items are `stride` apart.
  /// One that goes `across` is for operands that run along memory neither with k nor with a
  /// line group's lines, but from line group to line group. It needs a method without groups.
  Packer(const Method& method, DType dtype, int lanes, std::int64_t stride, bool across = false);

  [[nodiscard]] bool goes_across() const { return across_; }

  /// `lines` may go on past the `count` that are needed. Those can be read too.
  [[nodiscard]] LineGroup line_group(std::span<const std::int64_t> lines, int count,
                                     std::int64_t target, int width) const;

  /// Copies `depth` items of each line to the steps from `first_step` on. Zeros fill the last
  /// group.
  void pack(std::span<const LineGroup> line_groups, const std::byte* source, std::int64_t depth,
            std::byte* target, std::int64_t first_step) const;

 private:
  Method method_;
  DType dtype_;
  int lanes_;
  std::int64_t stride_;
  bool across_;
  std::shared_ptr<const jit::Code> code_;
};

}  // namespace fibril::brgemm
