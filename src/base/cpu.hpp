#pragma once

#include <span>
#include <string_view>

namespace fibril {

/// What the code generator needs to know of a vector instruction set.
struct VectorUnit {
  std::string_view name;
  int bytes;      ///< of one register
  int registers;  ///< how many there are
  // Which short dot products add into a 32-bit lane in one instruction.
  bool dots_int16 = false;
  bool dots_bytes = false;
  bool dots_bfloat = false;

  auto operator<=>(const VectorUnit&) const = default;
};

std::span<const VectorUnit> vector_units();

/// The widest unit that this processor has, or the one that FIBRIL_VECTOR_UNIT names. Code for
/// any unit runs anywhere, since LLVM splits the vectors that the processor cannot hold.
const VectorUnit& vector_unit();

}  // namespace fibril

/// Compiles a function once per x86 vector unit, and picks one when the library loads.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FIBRIL_MULTIVERSION \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FIBRIL_MULTIVERSION
#endif
