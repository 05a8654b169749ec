// The memories that a graph reads and writes.

#pragma once

#include "fibril/kernel.hpp"
#include "sam/graph.hpp"

namespace fibril::sam {

struct Memory {
  std::vector<LevelBuffer> levels;
  std::vector<std::int64_t> values;  ///< as tokens hold them
};

/// `tensor` in the levels and the type in which `operand` is read.
Memory load(const Operand& operand, const Tensor& tensor);

/// The entries that a graph's writers stored.
Entries unload(const Memory& memory, const Format& format, const Shape& shape, DType dtype);

}  // namespace fibril::sam
