// Layers that the language can express are run as its programs.

#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "cpu/runtime/dispatcher.hpp"

namespace fibril::nn {

struct NamedOperand {
  std::string_view name;
  const Tensor* tensor;  ///< null only if no program reads it
  /// Such an operand must be the same in every call of one program.
  bool is_constant = false;
};

/// Programs by their text, each with its packed constants.
class Formulas {
 public:
  /// Those that have no constants.
  static const Formulas& shared();

  explicit Formulas(std::size_t capacity) : dispatchers_(capacity) {}

  /// The result goes to `out` if there is one. Calls that give one text other constants must give
  /// them another number.
  Tensor run(const std::string& text, std::initializer_list<NamedOperand> operands,
             const std::optional<Format>& format = std::nullopt, const Tensor* out = nullptr,
             std::int64_t constants = 0) const;

 private:
  mutable LruCache<cpu::Dispatcher, std::tuple<std::string, std::string, std::int64_t>>
      dispatchers_;
};

}  // namespace fibril::nn
