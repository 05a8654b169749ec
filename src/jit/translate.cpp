#include "jit/translate.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "base/fail.hpp"
#include "ir/functions.hpp"
#include "ir/polls.hpp"
#include "jit/generate.hpp"
#include "jit/instructions.hpp"

namespace fibril::jit {
namespace {

using ir::Instruction;
using ir::Opcode;
using Values = std::vector<llvm::Value*>;
namespace intrinsic = llvm::Intrinsic;

/// Picks by an element's kind.
template <class T>
T by_kind(DType element, T if_float, T if_signed, T if_unsigned) {
  if (is_float(element)) {
    return if_float;
  }
  return kind_of(element) == DTypeKind::Signed ? if_signed : if_unsigned;
}

class Translator {
 public:
  Translator(const ir::Function& source, llvm::Module& module, const llvm::TargetMachine& machine)
      : module_(module),
        context_(module.getContext()),
        builder_(context_),
        instructions_(builder_, machine),
        values_(source.values) {
    std::vector<llvm::Type*> parameters;
    parameters.reserve(source.parameters.size());
    for (const ir::Type type : source.parameters) {
      parameters.push_back(type_of(type));
    }
    function_ =
        llvm::Function::Create(llvm::FunctionType::get(builder_.getInt64Ty(), parameters, false),
                               llvm::Function::ExternalLinkage, kEntryName, module);
    function_->setDoesNotThrow();
    function_->addFnAttr("min-legal-vector-width", "512");
    llvm::MDBuilder metadata(context_);
    llvm::MDNode* domain = metadata.createAnonymousAliasScopeDomain();
    inputs_ = llvm::MDNode::get(context_, metadata.createAnonymousAliasScope(domain));
    builder_.SetInsertPoint(new_block());
    translate_block(source.body);
    builder_.CreateRet(builder_.getInt64(0));
  }

  [[nodiscard]] llvm::Function& function() const { return *function_; }

 private:
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(context_, "", function_); }

  llvm::Type* element_type(DType element) {
    switch (element) {
      case DType::Bool: return builder_.getInt1Ty();
      case DType::Float16: return builder_.getHalfTy();
      case DType::Float32: return builder_.getFloatTy();
      case DType::Float64: return builder_.getDoubleTy();
      default: return builder_.getIntNTy(8 * size_of(element));
    }
  }

  llvm::Type* type_of(ir::Type type) {
    llvm::Type* element = type.is_pointer ? builder_.getPtrTy() : element_type(type.element);
    return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
  }

  llvm::Value* value_of(const ir::Value& value) {
    if (!value.is_constant()) {
      return values_[value.id];
    }
    if (is_float(value.type.element)) {
      return llvm::ConstantFP::get(type_of(value.type), value.constant.as_real());
    }
    return llvm::ConstantInt::get(type_of(value.type), value.constant.as_integer(),
                                  kind_of(value.type.element) == DTypeKind::Signed);
  }

  void translate_block(const ir::Block& block) {
    for (const Instruction& instruction : block) {
      Values operands;
      for (const ir::Value& operand : instruction.operands) {
        operands.push_back(value_of(operand));
      }
      if (instruction.opcode >= Opcode::If) {
        translate_control(instruction, operands);
      } else if (llvm::Value* result = translate_step(instruction, operands);
                 instruction.result >= 0) {
        values_[instruction.result] = result;
      }
    }
  }

  void translate_into(llvm::BasicBlock* start, const ir::Block& block, llvm::BasicBlock* next) {
    builder_.SetInsertPoint(start);
    translate_block(block);
    builder_.CreateBr(next);
  }

  void translate_control(const Instruction& instruction, const Values& operands) {
    llvm::BasicBlock* after = new_block();
    if (instruction.opcode == Opcode::If) {
      llvm::BasicBlock* then = new_block();
      llvm::BasicBlock* otherwise = new_block();
      const bool is_rare = instruction.immediate != 0;
      builder_.CreateCondBr(
          operands[0], then, otherwise,
          is_rare ? llvm::MDBuilder(context_).createUnlikelyBranchWeights() : nullptr);
      translate_into(then, instruction.blocks[0], after);
      translate_into(otherwise, instruction.blocks[1], after);
    } else if (instruction.opcode == Opcode::For) {
      translate_for(instruction, operands, after);
    } else if (instruction.opcode == Opcode::Loop) {
      llvm::BasicBlock* start = new_block();
      builder_.CreateBr(start);
      llvm::BasicBlock* outer_exit = std::exchange(loop_exit_, after);
      translate_into(start, instruction.blocks[0], start);
      loop_exit_ = outer_exit;
    } else if (instruction.opcode == Opcode::Break) {
      builder_.CreateBr(loop_exit_);
    } else {
      builder_.CreateRet(operands[0]);
    }
    builder_.SetInsertPoint(after);
  }

  /// Tested at the bottom, so that invariant loads can leave the loop.
  void translate_for(const Instruction& loop, const Values& operands, llvm::BasicBlock* after) {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* start = new_block();
    builder_.CreateCondBr(builder_.CreateICmpSLT(operands[0], operands[1]), start, after);
    builder_.SetInsertPoint(start);
    llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    values_[loop.result] = counter;
    translate_block(loop.blocks[0]);
    llvm::Value* next = builder_.CreateNSWAdd(counter, operands[2]);
    counter->addIncoming(operands[0], before);
    counter->addIncoming(next, builder_.GetInsertBlock());
    builder_.CreateCondBr(builder_.CreateICmpSLT(next, operands[1]), start, after);
  }

  llvm::Value* translate_step(const Instruction& instruction, const Values& operands) {
    if (instruction.opcode == Opcode::Parameter) {
      return function_->getArg(instruction.immediate);
    }
    if (instruction.opcode <= Opcode::LessEqual) {
      return translate_binary(instruction.opcode, instruction.operands[0].type.element, operands);
    }
    if (instruction.opcode <= Opcode::Bitcast) {
      return translate_function(instruction, operands);
    }
    if (instruction.opcode <= Opcode::Ramp) {
      return translate_lanes(instruction, operands);
    }
    return translate_effect(instruction, operands);
  }

  llvm::Value* translate_binary(Opcode opcode, DType element, const Values& operands) {
    using Ops = llvm::Instruction;
    using Test = llvm::CmpInst;
    const auto arithmetic = [&](auto if_float, auto if_signed, auto if_unsigned) {
      return builder_.CreateBinOp(by_kind(element, if_float, if_signed, if_unsigned), operands[0],
                                  operands[1]);
    };
    const auto test = [&](auto if_float, auto if_signed, auto if_unsigned) {
      return builder_.CreateCmp(by_kind(element, if_float, if_signed, if_unsigned), operands[0],
                                operands[1]);
    };
    const auto extreme = [&](intrinsic::ID if_signed, intrinsic::ID if_unsigned) {
      return builder_.CreateBinaryIntrinsic(by_kind(element, if_signed, if_signed, if_unsigned),
                                            operands[0], operands[1]);
    };
    switch (opcode) {
      case Opcode::Add: return arithmetic(Ops::FAdd, Ops::Add, Ops::Add);
      case Opcode::Subtract: return arithmetic(Ops::FSub, Ops::Sub, Ops::Sub);
      case Opcode::Multiply: return arithmetic(Ops::FMul, Ops::Mul, Ops::Mul);
      case Opcode::Divide: return arithmetic(Ops::FDiv, Ops::SDiv, Ops::UDiv);
      case Opcode::Remainder: return arithmetic(Ops::FRem, Ops::SRem, Ops::URem);
      case Opcode::Min: return extreme(intrinsic::smin, intrinsic::umin);
      case Opcode::Max: return extreme(intrinsic::smax, intrinsic::umax);
      case Opcode::And: return builder_.CreateAnd(operands[0], operands[1]);
      case Opcode::Or: return builder_.CreateOr(operands[0], operands[1]);
      case Opcode::Xor: return builder_.CreateXor(operands[0], operands[1]);
      case Opcode::ShiftLeft: return builder_.CreateShl(operands[0], operands[1]);
      case Opcode::ShiftRight: return arithmetic(Ops::AShr, Ops::AShr, Ops::LShr);
      case Opcode::Equal: return test(Test::FCMP_OEQ, Test::ICMP_EQ, Test::ICMP_EQ);
      case Opcode::NotEqual: return test(Test::FCMP_UNE, Test::ICMP_NE, Test::ICMP_NE);
      case Opcode::Less: return test(Test::FCMP_OLT, Test::ICMP_SLT, Test::ICMP_ULT);
      default: return test(Test::FCMP_OLE, Test::ICMP_SLE, Test::ICMP_ULE);
    }
  }

  llvm::Value* translate_function(const Instruction& instruction, const Values& operands) {
    llvm::Type* type = type_of(instruction.type);
    const auto call = [&](intrinsic::ID id) {
      return builder_.CreateIntrinsic(id, {type}, operands);
    };
    switch (instruction.opcode) {
      case Opcode::Select: return select(operands[0], operands[1], operands[2]);
      case Opcode::MultiplyAdd: return call(intrinsic::fmuladd);
      case Opcode::DotInt16:
      case Opcode::DotBytes:
      case Opcode::DotBFloat:
        return instructions_.dot_add(instruction.opcode, operands[0], operands[1], operands[2]);
      case Opcode::Scale: return instructions_.scale(operands[0], operands[1], operands[2]);
      case Opcode::Negate: return builder_.CreateFNeg(operands[0]);
      case Opcode::Abs: return call(intrinsic::fabs);
      case Opcode::Sqrt: return call(intrinsic::sqrt);
      case Opcode::Floor: return call(intrinsic::floor);
      case Opcode::Ceil: return call(intrinsic::ceil);
      case Opcode::Pin: return call(intrinsic::arithmetic_fence);
      case Opcode::TrailingZeros:
        return builder_.CreateBinaryIntrinsic(intrinsic::cttz, operands[0], builder_.getFalse());
      case Opcode::Bitcast:
        if (const ir::Type from = instruction.operands[0].type;
            from.element == DType::Bool &&
            from.lanes > 1) {  // a bit for each lane, and zeros above
          return builder_.CreateZExt(
              builder_.CreateBitCast(operands[0], builder_.getIntNTy(from.lanes)), type);
        }
        return builder_.CreateBitCast(operands[0], type);
      default: return convert(operands[0], instruction.operands[0].type.element, instruction.type);
    }
  }

  /// A select in our IR is there to avoid a branch, so LLVM is told not to make one of it.
  llvm::Value* select(llvm::Value* condition, llvm::Value* chosen, llvm::Value* otherwise) {
    llvm::SelectInst* choice =
        builder_.Insert(llvm::SelectInst::Create(condition, chosen, otherwise));
    choice->setMetadata(llvm::LLVMContext::MD_unpredictable, llvm::MDNode::get(context_, {}));
    return choice;
  }

  llvm::Value* convert(llvm::Value* value, DType from, ir::Type to) {
    llvm::Type* type = type_of(to);
    const bool from_signed = kind_of(from) == DTypeKind::Signed;
    const bool to_signed = kind_of(to.element) == DTypeKind::Signed;
    if (is_float(from) && !is_float(to.element)) {
      return builder_.CreateIntrinsic(to_signed ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                                      {type, value->getType()}, {value});
    }
    if (is_integer(from) && size_of(to.element) < size_of(from) && is_integer(to.element)) {
      return instructions_.truncate(value, type);
    }
    return builder_.CreateCast(llvm::CastInst::getCastOpcode(value, from_signed, type, to_signed),
                               value, type);
  }

  llvm::Value* translate_lanes(const Instruction& instruction, const Values& operands) {
    const int lanes = instruction.type.lanes;
    if (instruction.opcode == Opcode::Broadcast) {
      return builder_.CreateVectorSplat(lanes, operands[0]);
    }
    if (instruction.opcode == Opcode::Ramp) {
      return builder_.CreateStepVector(type_of(instruction.type));
    }
    if (instruction.opcode == Opcode::Compose) {
      llvm::Value* vector = llvm::PoisonValue::get(type_of(instruction.type));
      for (int lane = 0; lane < lanes; ++lane) {
        vector = builder_.CreateInsertElement(vector, operands[lane], lane);
      }
      return vector;
    }
    if (operands.size() == 3) {
      return instructions_.pick_lanes(operands[0], operands[1], operands[2]);
    }
    if (lanes == 1) {
      const int width = instruction.operands[0].type.lanes;
      const int lane = instruction.lanes[0];
      return builder_.CreateExtractElement(operands[lane / width], lane % width);
    }
    return builder_.CreateShuffleVector(operands[0], operands[1], instruction.lanes);
  }

  /// Zeros that a load reads when its one mask bit is off, which saves a branch.
  llvm::Constant* zeros(llvm::Type* type) {
    const std::string name = "zeros" + std::to_string(type->getPrimitiveSizeInBits());
    return module_.getOrInsertGlobal(name, type, [&] {
      return new llvm::GlobalVariable(module_, type, true, llvm::GlobalValue::PrivateLinkage,
                                      llvm::Constant::getNullValue(type), name);
    });
  }

  /// Operands from Python are aligned to their items at best, and some not even so.
  llvm::Instruction* load(const Instruction& instruction, llvm::Value* pointer, llvm::Value* mask) {
    llvm::Type* type = type_of(instruction.type);
    const ir::Value& condition = instruction.operands[1];
    if (condition.type.lanes > 1) {
      if (const int lanes = instructions_.plain_lanes(mask, type, false)) {
        return builder_.CreateAlignedLoad(llvm::FixedVectorType::get(type->getScalarType(), lanes),
                                          pointer, llvm::Align(1));
      }
      return builder_.CreateMaskedLoad(type, pointer, llvm::Align(1), mask,
                                       llvm::Constant::getNullValue(type));
    }
    llvm::Value* safe = condition.is_true() ? pointer : select(mask, pointer, zeros(type));
    return builder_.CreateAlignedLoad(type, safe, llvm::Align(1));
  }

  /// A load may have read only the first lanes.
  llvm::Value* whole(llvm::Value* loaded, ir::Type type) {
    return loaded->getType() == type_of(type) ? loaded : instructions_.resize(loaded, type.lanes);
  }

  llvm::Instruction* store(llvm::Value* pointer, llvm::Value* value, llvm::Value* mask) {
    if (!mask->getType()->isVectorTy()) {
      return builder_.CreateAlignedStore(value, pointer, llvm::Align(1));
    }
    if (const int lanes = instructions_.plain_lanes(mask, value->getType(), true)) {
      return builder_.CreateAlignedStore(instructions_.resize(value, lanes), pointer,
                                         llvm::Align(1));
    }
    return builder_.CreateMaskedStore(value, pointer, llvm::Align(1), mask);
  }

  llvm::Instruction* stream(llvm::Value* pointer, llvm::Value* value) {
    llvm::StoreInst* store = builder_.CreateAlignedStore(value, pointer, llvm::Align(16));
    store->setMetadata(
        llvm::LLVMContext::MD_nontemporal,
        llvm::MDNode::get(context_, llvm::ConstantAsMetadata::get(builder_.getInt32(1))));
    return store;
  }

  /// It is rare, and touches none of the function's memory, so loops keep their registers.
  llvm::Instruction* poll() {
    llvm::CallInst* call =
        builder_.CreateCall(module_.getOrInsertFunction(ir::kPollName, builder_.getInt64Ty()));
    call->addFnAttr(llvm::Attribute::Cold);
    call->setOnlyAccessesInaccessibleMemory();
    call->setDoesNotThrow();
    return call;
  }

  llvm::Instruction* call(const Instruction& instruction, Values arguments) {
    if (ir::is_poll(instruction)) {
      return poll();
    }
    llvm::Value* pointer = nullptr;
    if (instruction.opcode == Opcode::CallPointer) {
      pointer = arguments.front();
      arguments.erase(arguments.begin());
    }
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) {
      types.push_back(argument->getType());
    }
    llvm::FunctionType* type = llvm::FunctionType::get(type_of(instruction.type), types, false);
    if (pointer != nullptr) {
      return builder_.CreateCall(type, pointer, arguments);
    }
    llvm::CallInst* pure =
        builder_.CreateCall(module_.getOrInsertFunction(instruction.name, type), arguments);
    pure->setDoesNotAccessMemory();
    pure->setDoesNotThrow();
    pure->addFnAttr(llvm::Attribute::WillReturn);
    return pure;
  }

  llvm::Value* tagged(llvm::Instruction* instruction, unsigned tag) {
    instruction->setMetadata(tag, inputs_);
    return instruction;
  }

  /// A variable stays in memory by being volatile.
  llvm::Value* declare(const Instruction& instruction, const Values& operands) {
    llvm::BasicBlock& entry = function_->getEntryBlock();
    llvm::Value* slot =
        llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type_of(instruction.type));
    if (operands.empty()) {
      in_memory_.insert(slot);
    } else {
      builder_.CreateStore(operands[0], slot);
    }
    return slot;
  }

  llvm::Value* translate_effect(const Instruction& instruction, const Values& operands) {
    constexpr unsigned kReadsInputs = llvm::LLVMContext::MD_alias_scope;
    constexpr unsigned kSparesInputs = llvm::LLVMContext::MD_noalias;
    switch (instruction.opcode) {
      case Opcode::Offset:
        return builder_.CreateGEP(llvm::ArrayType::get(builder_.getInt8Ty(), instruction.immediate),
                                  operands[0], operands[1]);
      case Opcode::Load:
        return whole(load(instruction, operands[0], operands[1]), instruction.type);
      case Opcode::LoadInput:
        return whole(tagged(load(instruction, operands[0], operands[1]), kReadsInputs),
                     instruction.type);
      case Opcode::Store:
        return tagged(store(operands[0], operands[1], operands[2]), kSparesInputs);
      case Opcode::Stream: return tagged(stream(operands[0], operands[1]), kSparesInputs);
      case Opcode::Prefetch:  // for reading, into every cache level, as data
        return tagged(builder_.CreateIntrinsic(intrinsic::prefetch, {builder_.getPtrTy()},
                                               {operands[0], builder_.getInt32(0),
                                                builder_.getInt32(3), builder_.getInt32(1)}),
                      kSparesInputs);
      case Opcode::Call:
        return instruction.name.starts_with(ir::kVectorCall)
                   ? instructions_.call_sleef(instruction.name.substr(ir::kVectorCall.size()),
                                              operands)
                   : call(instruction, operands);
      case Opcode::CallPointer: return tagged(call(instruction, operands), kSparesInputs);
      case Opcode::Declare: return declare(instruction, operands);
      case Opcode::Get:
        return builder_.CreateLoad(type_of(instruction.type), operands[0],
                                   in_memory_.contains(operands[0]));
      case Opcode::Set:
        return builder_.CreateStore(operands[1], operands[0], in_memory_.contains(operands[0]));
      default: internal_error("an opcode with no translation");
    }
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  llvm::IRBuilder<> builder_;
  Instructions instructions_;
  Values values_;
  llvm::DenseSet<const llvm::Value*> in_memory_;
  llvm::Function* function_ = nullptr;
  llvm::MDNode* inputs_ = nullptr;  // the alias scope of memory that is never written
  llvm::BasicBlock* loop_exit_ = nullptr;
};

}  // namespace

llvm::Function& translate(const ir::Function& function, llvm::Module& module,
                          const llvm::TargetMachine& machine) {
  return Translator(function, module, machine).function();
}

}  // namespace fibril::jit
