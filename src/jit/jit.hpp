#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "ir/ir.hpp"

namespace fibril::jit {

/// Machine code in memory, released with its last owner.
class Code {
 public:
  Code(void* address, std::shared_ptr<void> memory)
      : address_(address), memory_(std::move(memory)) {}

  /// The entry point. `Arguments` must match the function's parameters.
  template <class... Arguments>
  [[nodiscard]] auto entry() const {
    return reinterpret_cast<std::int64_t (*)(Arguments...)>(address_);
  }

 private:
  void* address_;
  std::shared_ptr<void> memory_;
};

/// Code for this processor: from memory, from the disk cache, or else from LLVM.
std::shared_ptr<const Code> compile(const ir::Function& function);

/// How many functions this process got from each place but memory.
struct Counts {
  std::int64_t loaded;
  std::int64_t generated;
};
Counts counts();

/// For tests: forgets the code in memory, as a new process would.
void forget_compiled_code();

std::string llvm_text(const ir::Function& function);
std::string assembly_text(const ir::Function& function);

}  // namespace fibril::jit
