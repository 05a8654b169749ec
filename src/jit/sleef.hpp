// SLEEF's functions on vectors. Kernels call those whose bits are the same at every width.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "jit/runtime.hpp"

namespace fibril::jit {

/// One build of the functions.
struct SleefUnit {
  int bytes;
  const char* features;  ///< that an x86 processor needs; null for Arm
  std::string_view family;
  std::string_view name;
};

/// From the widest down.
std::span<const SleefUnit> sleef_units();

std::string sleef_symbol(std::string_view function, bool is_single, const SleefUnit& unit);

/// Those of this architecture.
std::vector<RuntimeFunction> sleef_functions();

}  // namespace fibril::jit
