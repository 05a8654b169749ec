#include "jit/sleef.hpp"

#include <dlfcn.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fibril::jit {
namespace {

constexpr std::array<SleefUnit, 5> kSleefUnits{{
    {64, "+avx512f", "finz", "avx512f"},
    {32, "+avx2,+fma", "finz", "avx2"},
    {16, "+avx2,+fma", "finz", "avx2128"},
    {16, "+sse2", "cinz", "sse2"},
    {16, nullptr, "finz", "advsimd"},
}};

/// Each error bound is in tenths of a unit in the last place.
struct SleefFunction {
  std::string_view name;
  std::string_view single_bound;
  std::string_view double_bound;
};

constexpr auto kSleefFunctions = std::to_array<SleefFunction>({
    {"log", "u35", "u35"},
    {"log2", "u35", "u35"},
    {"log10", "u10", "u10"},
    {"sin", "u35", "u35"},
    {"cos", "u35", "u35"},
    {"tan", "u35", "u35"},
    {"asin", "u35", "u35"},
    {"acos", "u35", "u35"},
    {"atan", "u35", "u35"},
    {"atan2", "u35", "u35"},
    {"pow", "u10", "u10"},
    {"lgamma", "u10", "u10"},
    {"erfc", "u15", "u15"},
    {"fmod", "", ""},
});

}  // namespace

std::span<const SleefUnit> sleef_units() {
  return kSleefUnits;
}

std::string sleef_symbol(std::string_view function, bool is_single, const SleefUnit& unit) {
  const SleefFunction& own = *std::ranges::find(kSleefFunctions, function, &SleefFunction::name);
  return fmt::format("Sleef_{}_{}{}{}_{}{}", unit.family, function, is_single ? 'f' : 'd',
                     unit.bytes / (is_single ? 4 : 8),
                     is_single ? own.single_bound : own.double_bound, unit.name);
}

std::vector<RuntimeFunction> sleef_functions() {
  std::vector<RuntimeFunction> functions;
  for (const SleefUnit& unit : kSleefUnits) {
    for (const SleefFunction& function : kSleefFunctions) {
      for (const bool is_single : {true, false}) {
        std::string symbol = sleef_symbol(function.name, is_single, unit);
        if (void* address = ::dlsym(RTLD_DEFAULT, symbol.c_str())) {
          functions.push_back({std::move(symbol), address});
        }
      }
    }
  }
  return functions;
}

}  // namespace fibril::jit
