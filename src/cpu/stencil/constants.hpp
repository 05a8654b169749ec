#pragma once

#include <optional>

#include "lang/check.hpp"

namespace fibril::cpu::stencil {

/// A table has at most this many entries, and a constant takes at most this many terms.
inline constexpr std::int64_t kMostTableEntries = 1 << 17;

/// The small statements that depend on no input, such as weights and tone curves. The interpreter
/// computes them when the first is asked for.
class Constants {
 public:
  Constants(const lang::Program& program, const lang::Checked& checked);

  [[nodiscard]] bool has(int tensor) const { return places_.contains(tensor); }

  /// Null if some constant has an entry with no value.
  const Tensor* values(int tensor);

 private:
  const lang::Program& program_;
  lang::Checked own_;  // with the constant statements alone
  std::map<int, std::size_t> places_;
  std::optional<std::vector<Tensor>> values_;
};

}  // namespace fibril::cpu::stencil
