#include "jit/instructions.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/MC/MCSubtargetInfo.h>

#include <array>
#include <bit>

#include "jit/sleef.hpp"

namespace fibril::jit {
namespace {

using ir::Opcode;
namespace intrinsic = llvm::Intrinsic;

struct DotInstruction {
  Opcode opcode;
  int lanes;
  const char* feature;
  intrinsic::ID id;
};

/// The first that fits is used. Those with two operands leave the addition to us.
constexpr std::array<DotInstruction, 10> kDots{{
    {Opcode::DotInt16, 16, "+avx512vnni", intrinsic::x86_avx512_vpdpwssd_512},
    {Opcode::DotInt16, 16, "+avx512bw", intrinsic::x86_avx512_pmaddw_d_512},
    {Opcode::DotInt16, 8, "+avx2", intrinsic::x86_avx2_pmadd_wd},
    {Opcode::DotInt16, 4, "+sse2", intrinsic::x86_sse2_pmadd_wd},
    {Opcode::DotBytes, 16, "+avx512vnni", intrinsic::x86_avx512_vpdpbusd_512},
    {Opcode::DotBytes, 8, "+avx512vnni,+avx512vl", intrinsic::x86_avx512_vpdpbusd_256},
    {Opcode::DotBytes, 4, "+avx512vnni,+avx512vl", intrinsic::x86_avx512_vpdpbusd_128},
    {Opcode::DotBFloat, 16, "+avx512bf16", intrinsic::x86_avx512bf16_dpbf16ps_512},
    {Opcode::DotBFloat, 8, "+avx512bf16,+avx512vl", intrinsic::x86_avx512bf16_dpbf16ps_256},
    {Opcode::DotBFloat, 4, "+avx512bf16,+avx512vl", intrinsic::x86_avx512bf16_dpbf16ps_128},
}};

struct HighProduct {
  int lanes;
  const char* feature;
  intrinsic::ID if_signed;
  intrinsic::ID if_unsigned;
};

constexpr std::array<HighProduct, 3> kHighProducts{{
    {32, "+avx512bw", intrinsic::x86_avx512_pmulh_w_512, intrinsic::x86_avx512_pmulhu_w_512},
    {16, "+avx2", intrinsic::x86_avx2_pmulh_w, intrinsic::x86_avx2_pmulhu_w},
    {8, "+sse2", intrinsic::x86_sse2_pmulh_w, intrinsic::x86_sse2_pmulhu_w},
}};

/// The value of `type` that `extension` turns into `wide`, or null.
llvm::Value* before(llvm::Instruction::CastOps extension, llvm::Value* wide, llvm::Type* type,
                    llvm::IRBuilder<>& builder) {
  if (const auto* cast = llvm::dyn_cast<llvm::CastInst>(wide)) {
    return cast->getOpcode() == extension && cast->getSrcTy() == type ? cast->getOperand(0)
                                                                      : nullptr;
  }
  const llvm::APInt* number = nullptr;
  if (!llvm::PatternMatch::match(wide, llvm::PatternMatch::m_APInt(number))) {
    return nullptr;
  }
  const unsigned bits = type->getScalarSizeInBits();
  const bool fits =
      extension == llvm::Instruction::SExt ? number->isSignedIntN(bits) : number->isIntN(bits);
  return fits ? builder.CreateTrunc(wide, type) : nullptr;
}

int lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

}  // namespace

bool Instructions::has_x86(const char* feature) const {
  return machine_.getTargetTriple().isX86() &&
         machine_.getMCSubtargetInfo()->checkFeatures(feature);
}

llvm::Value* Instructions::dot_add(Opcode opcode, llvm::Value* a, llvm::Value* b,
                                   llvm::Value* addend) {
  for (const DotInstruction& dot : kDots) {
    if (dot.opcode != opcode || dot.lanes != lanes_of(addend->getType()) || !has_x86(dot.feature)) {
      continue;
    }
    llvm::Function* function =
        intrinsic::getDeclaration(builder_.GetInsertBlock()->getModule(), dot.id);
    llvm::Type* items = function->getArg(1)->getType();
    a = builder_.CreateBitCast(a, items);
    b = builder_.CreateBitCast(b, items);
    return function->arg_size() == 3
               ? builder_.CreateCall(function, {addend, a, b})
               : builder_.CreateAdd(addend, builder_.CreateCall(function, {a, b}));
  }
  return dot_by_items(opcode, a, b, addend);
}

llvm::Value* Instructions::dot_by_items(Opcode opcode, llvm::Value* a, llvm::Value* b,
                                        llvm::Value* addend) {
  const int bits = opcode == Opcode::DotBytes ? 8 : 16;
  llvm::Type* type = addend->getType();
  for (int low = 32 - bits; low >= 0; low -= bits) {
    const auto item = [&](llvm::Value* word, bool is_signed) {
      llvm::Value* top = builder_.CreateShl(word, 32 - bits - low);
      if (opcode == Opcode::DotBFloat) {
        return builder_.CreateBitCast(builder_.CreateAnd(top, 0xffff0000), type);
      }
      return is_signed ? builder_.CreateAShr(top, 32 - bits) : builder_.CreateLShr(top, 32 - bits);
    };
    llvm::Value* left = item(a, opcode != Opcode::DotBytes);
    llvm::Value* right = item(b, true);
    addend = opcode == Opcode::DotBFloat
                 ? builder_.CreateIntrinsic(intrinsic::fmuladd, {type}, {left, right, addend})
                 : builder_.CreateAdd(addend, builder_.CreateMul(left, right));
  }
  return addend;
}

llvm::Value* Instructions::call_sleef(std::string_view function,
                                      llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Type* whole = arguments[0]->getType();
  const int lanes = lanes_of(whole);
  const auto item_bytes = static_cast<int>(whole->getScalarSizeInBits() / 8);
  const SleefUnit& unit = *std::ranges::find_if(sleef_units(), [&](const SleefUnit& own) {
    return own.features == nullptr ||
           (has_x86(own.features) && own.bytes <= std::max(16, lanes * item_bytes));
  });
  const int width = unit.bytes / item_bytes;
  llvm::Type* type = llvm::FixedVectorType::get(whole->getScalarType(), width);
  const llvm::FunctionCallee callee = builder_.GetInsertBlock()->getModule()->getOrInsertFunction(
      sleef_symbol(function, item_bytes == 4, unit),
      llvm::FunctionType::get(type, std::vector(arguments.size(), type), false));
  std::vector<llvm::Value*> parts;
  for (int first = 0; first < lanes; first += width) {
    std::vector<int> picks(width);
    for (int lane = 0; lane < width; ++lane) {
      picks[lane] = std::min(first + lane, lanes - 1);
    }
    std::vector<llvm::Value*> own;
    for (llvm::Value* argument : arguments) {
      own.push_back(lanes == 1 ? builder_.CreateVectorSplat(width, argument)
                               : builder_.CreateShuffleVector(argument, picks));
    }
    llvm::CallInst* call = builder_.CreateCall(callee, own);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    parts.push_back(call);
  }
  if (lanes == 1) {
    return builder_.CreateExtractElement(parts[0], std::uint64_t{0});
  }
  return resize(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(builder_, parts), lanes);
}

llvm::Value* Instructions::scale(llvm::Value* x, llvm::Value* real_power, llvm::Value* power) {
  llvm::Type* type = x->getType();
  const bool is_single = type->getScalarSizeInBits() == 32;
  if (const int lanes = is_single ? 16 : 8; lanes_of(type) % lanes == 0 && has_x86("+avx512f")) {
    constexpr int kCurrentRounding = 4;
    std::vector<llvm::Value*> parts;
    for (int first = 0; first < lanes_of(type); first += lanes) {
      const auto picks = llvm::createSequentialMask(first, lanes, 0);
      llvm::Value* own = builder_.CreateShuffleVector(x, picks);
      parts.push_back(
          builder_.CreateIntrinsic(is_single ? intrinsic::x86_avx512_mask_scalef_ps_512
                                             : intrinsic::x86_avx512_mask_scalef_pd_512,
                                   {},
                                   {own, builder_.CreateShuffleVector(real_power, picks), own,
                                    llvm::Constant::getAllOnesValue(builder_.getIntNTy(lanes)),
                                    builder_.getInt32(kCurrentRounding)}));
    }
    return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(builder_, parts);
  }
  // In two steps, since the exponent of a subnormal or infinite result has no power of two.
  llvm::Value* half = builder_.CreateAShr(power, 1);
  for (llvm::Value* part : {half, builder_.CreateSub(power, half)}) {
    llvm::Value* biased =
        builder_.CreateAdd(part, llvm::ConstantInt::get(part->getType(), is_single ? 127 : 1023));
    x = builder_.CreateFMul(
        x, builder_.CreateBitCast(builder_.CreateShl(biased, is_single ? 23 : 52), type));
  }
  return x;
}

llvm::Value* Instructions::pick_lanes(llvm::Value* low, llvm::Value* high, llvm::Value* numbers) {
  llvm::Type* type = low->getType();
  const int lanes = lanes_of(type);
  if (type->getPrimitiveSizeInBits() == 512 && lanes <= 32 && has_x86("+avx512bw")) {
    const intrinsic::ID id = lanes == 8    ? intrinsic::x86_avx512_vpermi2var_q_512
                             : lanes == 16 ? intrinsic::x86_avx512_vpermi2var_d_512
                                           : intrinsic::x86_avx512_vpermi2var_hi_512;
    llvm::Type* words = numbers->getType();
    return builder_.CreateBitCast(
        builder_.CreateIntrinsic(
            id, {},
            {builder_.CreateBitCast(low, words), numbers, builder_.CreateBitCast(high, words)}),
        type);
  }
  llvm::Value* both =
      builder_.CreateShuffleVector(low, high, llvm::createSequentialMask(0, 2 * lanes, 0));
  llvm::Value* inside = builder_.CreateAnd(numbers, 2 * lanes - 1);
  llvm::Value* picked = llvm::PoisonValue::get(type);
  for (int lane = 0; lane < lanes; ++lane) {
    picked = builder_.CreateInsertElement(
        picked, builder_.CreateExtractElement(both, builder_.CreateExtractElement(inside, lane)),
        lane);
  }
  return picked;
}

llvm::Value* Instructions::truncate(llvm::Value* wide, llvm::Type* type) {
  using namespace llvm::PatternMatch;
  llvm::Value* left = nullptr;
  llvm::Value* right = nullptr;
  const bool is_high = type->getScalarSizeInBits() == 16 &&
                       match(wide, m_Shr(m_Mul(m_Value(left), m_Value(right)), m_SpecificInt(16)));
  for (const HighProduct& product : kHighProducts) {
    if (!is_high || product.lanes != lanes_of(type) || !has_x86(product.feature)) {
      continue;
    }
    for (const auto extension : {llvm::Instruction::SExt, llvm::Instruction::ZExt}) {
      llvm::Value* a = before(extension, left, type, builder_);
      llvm::Value* b = before(extension, right, type, builder_);
      if (a != nullptr && b != nullptr) {
        return builder_.CreateIntrinsic(
            extension == llvm::Instruction::SExt ? product.if_signed : product.if_unsigned, {},
            {a, b});
      }
    }
  }
  return builder_.CreateTrunc(wide, type);
}

int Instructions::plain_lanes(llvm::Value* mask, llvm::Type* type, bool is_store) const {
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (known == nullptr || has_x86("+avx512bw")) {
    return 0;
  }
  int count = 0;
  for (int lane = 0; lane < lanes_of(type); ++lane) {
    if (known->getAggregateElement(lane)->isOneValue() && lane != count++) {
      return 0;
    }
  }
  // AVX has quick masked loads of wide items. Its masked stores are slow on AMD's processors.
  const bool has_masked_load = has_x86("+avx") && type->getScalarSizeInBits() >= 32;
  return is_store || !has_masked_load || std::has_single_bit(static_cast<unsigned>(count)) ? count
                                                                                           : 0;
}

llvm::Value* Instructions::resize(llvm::Value* vector, int lanes) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    picks[lane] = std::min(lane, lanes_of(vector->getType()));
  }
  return builder_.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()),
                                      picks);
}

}  // namespace fibril::jit
