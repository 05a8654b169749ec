#pragma once

#include "ir/ir.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace fibril::jit {

/// Adds `function` to `module` as LLVM IR, under `kEntryName`.
llvm::Function& translate(const ir::Function& function, llvm::Module& module);

}  // namespace fibril::jit
