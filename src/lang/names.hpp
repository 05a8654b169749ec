// The names that the language gives a meaning.

#pragma once

#include <optional>
#include <string_view>

#include "base/op.hpp"

namespace fibril::lang {

std::optional<Op> find_reduction(std::string_view name);
std::optional<Op> find_scan(std::string_view name);
std::optional<Op> find_function(std::string_view name);
std::optional<DType> find_cast(std::string_view name);
std::optional<Scalar> find_literal(std::string_view name);

/// Whether `name` is argmin, argmax, argtopk or topk.
bool is_selection(std::string_view name);

}  // namespace fibril::lang
