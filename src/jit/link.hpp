#pragma once

#include <string_view>

#include "jit/jit.hpp"

namespace fibril::jit {

/// Loads an object file from `generate` into executable memory.
std::shared_ptr<const Code> link(std::string_view object);

}  // namespace fibril::jit
