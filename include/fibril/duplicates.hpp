#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fibril/tensor.hpp"

namespace fibril {

/// What becomes of entries that are listed at the same coordinates.
enum class Duplicates : std::uint8_t { Sum, Min, Max, First, Last, Refuse };

/// The rule with that name in lower case. Refuses any other name.
FIBRIL_API Duplicates parse_duplicates(std::string_view name);

/// The rule where nobody gives one. Entries are terms of a sum only if an absent one counts as 0:
/// two roads between the same towns are not one road as long as both.
inline Duplicates default_duplicates(const Scalar& fill) {
  return fill.is_zero() ? Duplicates::Sum : Duplicates::Refuse;
}

/// `Tensor::from_entries` with a rule for duplicates. Refuses a sum that the type does not hold.
FIBRIL_API Tensor combine_entries(const Entries& entries, Duplicates rule,
                                  const std::optional<Format>& format = std::nullopt,
                                  const Scalar& fill = 0);

}  // namespace fibril
