#pragma once

#include <string>
#include <vector>

namespace fibril::jit {

struct RuntimeFunction {
  std::string name;
  void* address;
};

/// All that generated code may call by name: the language's functions as the element-wise emitter
/// names them, and what LLVM calls where the processor lacks an instruction.
std::vector<RuntimeFunction> runtime_functions();

}  // namespace fibril::jit
