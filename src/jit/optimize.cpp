#include "jit/optimize.hpp"

#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

namespace fibril::jit {
namespace {

/// Before AVX-512, x86 would choose between a float and zero by a branch, which a union of fibers
/// mispredicts. This must follow the passes, which would undo it.
void mask_scalar_floats(llvm::Function& function) {
  namespace pattern = llvm::PatternMatch;
  for (llvm::Instruction& own : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* choice = llvm::dyn_cast<llvm::SelectInst>(&own);
    if (choice == nullptr || !(own.getType()->isFloatTy() || own.getType()->isDoubleTy()) ||
        llvm::isa<llvm::FCmpInst>(choice->getCondition())) {
      continue;
    }
    const bool keeps_first = pattern::match(choice->getFalseValue(), pattern::m_PosZeroFP());
    if (keeps_first || pattern::match(choice->getTrueValue(), pattern::m_PosZeroFP())) {
      llvm::IRBuilder<> builder(choice);
      llvm::Type* bits = builder.getIntNTy(own.getType()->getScalarSizeInBits());
      llvm::Value* mask = builder.CreateSExt(choice->getCondition(), bits);
      llvm::Value* kept = builder.CreateBitCast(choice->getOperand(keeps_first ? 1 : 2), bits);
      kept = builder.CreateAnd(builder.CreateFreeze(kept),
                               keeps_first ? mask : builder.CreateNot(mask));
      choice->replaceAllUsesWith(builder.CreateBitCast(kept, own.getType()));
      choice->eraseFromParent();
    }
  }
}

}  // namespace

void optimize(llvm::Function& function, llvm::TargetMachine& machine) {
  // The newer pass manager would link every pass that LLVM has.
  llvm::legacy::FunctionPassManager passes(function.getParent());
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createScopedNoAliasAAWrapperPass());
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.doInitialization();
  passes.run(function);
  passes.doFinalization();
  if (machine.getTargetTriple().isX86() &&
      !machine.getMCSubtargetInfo()->checkFeatures("+avx512f")) {
    mask_scalar_floats(function);
  }
}

}  // namespace fibril::jit
