// The JSON that describes a chip.

#pragma once

#include <string_view>
#include <vector>

#include "onyx/chip/chip.hpp"

namespace fibril::onyx {

inline constexpr int kChipFileVersion = 1;

/// As chips/onyx.json describes it.
const Chip& built_in_chip();

/// Onyx, or its predecessor as chips/amber.json describes it. Null for any other name.
const Chip* find_built_in_chip(std::string_view name);

/// What `text` leaves out is as in Onyx. `name` is for its errors.
Chip parse_chip(std::string_view text, std::string_view name);

/// A parameter or a section, and its value: JSON, or else a string.
using Change = std::pair<std::string, std::string>;

Chip with_changes(const Chip& chip, const std::vector<Change>& changes);

/// With every parameter, one to a line.
std::string print_chip(Chip chip);

}  // namespace fibril::onyx
