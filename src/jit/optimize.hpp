#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace fibril::jit {

/// The few passes that our IR relies on: variables into registers, common subexpressions, and
/// invariants out of loops. Vectorising, unrolling and tiling are done before LLVM.
void optimize(llvm::Function& function, llvm::TargetMachine& machine);

}  // namespace fibril::jit
