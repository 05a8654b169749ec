#include "base/cpu.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace fibril {
namespace {

constexpr std::array<VectorUnit, 6> kUnits{{
    {"baseline", 16, 16, true},
    {"neon", 16, 32},
    {"avx2", 32, 16, true},
    {"avx512", 64, 32, true},
    {"avx512-vnni", 64, 32, true, true},
    {"avx512-bf16", 64, 32, true, true, true},
}};

std::string_view detect_unit() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    if (!__builtin_cpu_supports("avx512vnni")) {
      return "avx512";
    }
    return __builtin_cpu_supports("avx512bf16") ? "avx512-bf16" : "avx512-vnni";
  }
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "avx2" : "baseline";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

const VectorUnit& default_unit() {
  const std::string name = environment("FIBRIL_VECTOR_UNIT").value_or(std::string(detect_unit()));
  for (const VectorUnit& unit : kUnits) {
    if (unit.name == name) {
      return unit;
    }
  }
  fail(ErrorKind::Value, "FIBRIL_VECTOR_UNIT is '{}'; use one of {}", name,
       join(kUnits, ", ", [](const VectorUnit& unit) { return std::string(unit.name); }));
}

}  // namespace

std::span<const VectorUnit> vector_units() {
  return kUnits;
}

const VectorUnit& vector_unit() {
  static const VectorUnit& unit = default_unit();
  return unit;
}

}  // namespace fibril
