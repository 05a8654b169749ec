// The few operations whose best form depends on the processor. Each also has a form for any other.

#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "ir/ir.hpp"

namespace fibril::jit {

class Instructions {
 public:
  Instructions(llvm::IRBuilder<>& builder, const llvm::TargetMachine& machine)
      : builder_(builder), machine_(machine) {}

  llvm::Value* dot_add(ir::Opcode opcode, llvm::Value* a, llvm::Value* b, llvm::Value* addend);

  llvm::Value* scale(llvm::Value* x, llvm::Value* real_power, llvm::Value* power);

  /// One of SLEEF's functions, on scalars or on vectors of any length.
  llvm::Value* call_sleef(std::string_view function, llvm::ArrayRef<llvm::Value*> arguments);

  /// The lanes of `low` and `high` that `numbers` name, modulo their count. All have one width.
  llvm::Value* pick_lanes(llvm::Value* low, llvm::Value* high, llvm::Value* numbers);

  /// `wide` cut to `type`. LLVM's own passes often lose the upper half of a 16-bit product in it.
  llvm::Value* truncate(llvm::Value* wide, llvm::Type* type);

  /// How many first lanes a known mask keeps, if plain moves of them beat a masked one. Else 0.
  [[nodiscard]] int plain_lanes(llvm::Value* mask, llvm::Type* type, bool is_store) const;

  /// `vector` cut to `lanes`, or lengthened with zeros.
  llvm::Value* resize(llvm::Value* vector, int lanes);

 private:
  [[nodiscard]] bool has_x86(const char* feature) const;
  llvm::Value* dot_by_items(ir::Opcode opcode, llvm::Value* a, llvm::Value* b, llvm::Value* addend);

  llvm::IRBuilder<>& builder_;
  const llvm::TargetMachine& machine_;
};

}  // namespace fibril::jit
