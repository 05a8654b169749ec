#pragma once

#include "ir/ir.hpp"

namespace llvm {
class Function;
class Module;
class TargetMachine;
}  // namespace llvm

namespace fibril::jit {

/// Adds `function` to `module` as LLVM IR, under `kEntryName`.
llvm::Function& translate(const ir::Function& function, llvm::Module& module,
                          const llvm::TargetMachine& machine);

}  // namespace fibril::jit
