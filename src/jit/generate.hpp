#pragma once

#include <cstdint>
#include <string>

#include "ir/ir.hpp"

namespace fibril::jit {

inline constexpr const char* kEntryName = "fibril_kernel";

enum class Output : std::uint8_t { Llvm, Assembly, Object };

/// Runs `function` through LLVM for this processor.
std::string generate(const ir::Function& function, Output output);

/// In LLVM's words.
struct Processor {
  std::string triple;
  std::string name;
  std::string features;
};

/// For tests: the code that another processor would get. Its LLVM back end must be registered.
std::string assembly_for(const ir::Function& function, const Processor& other);

/// This processor's name and features.
const std::string& processor_description();

}  // namespace fibril::jit
