// Shares a scan among threads, in one pass over memory.

#pragma once

#include "scan/kernel.hpp"

namespace fibril::scan {

struct Extents {
  std::int64_t outer = 1;  ///< the volume of the axes that the kernel does not loop over
  std::int64_t lines = 1;
  std::int64_t time = 1;
  std::int64_t channels = 1;
  bool lines_are_inner = false;  ///< whether a step of time is longer in memory than one of a line

  [[nodiscard]] std::int64_t items() const { return outer * lines * time * channels; }
};

/// Tests lower these, so that short scans take the paths of long ones.
struct Limits {
  std::int64_t task_items = 1 << 15;
  /// Of a chunk's terms, which wait in the second-level cache. A quarter of it bounds a task's
  /// states.
  std::int64_t chunk_bytes = 1 << 16;
};

/// A kernel with its first argument.
struct Entry {
  std::int64_t (*function)(const void*, const Work*) = nullptr;
  const void* arguments = nullptr;
};

/// `locate` writes what `Work::outer` holds for one place on the outer axes: 64 numbers at most.
void drive(const Form& form, const Extents& extents, const Limits& limits,
           FunctionRef<Entry(Pass)> entry_of,
           FunctionRef<void(std::int64_t outer, std::int64_t* numbers)> locate);

}  // namespace fibril::scan
