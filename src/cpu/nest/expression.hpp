#pragma once

#include "cpu/nest/emitter.hpp"

namespace fibril::cpu {

/// Emits `expr`, whose indices are all bound, unless the scope knows its value.
Term evaluate(Emitter& emitter, const Expr& expr, Scope& scope);

/// The same for one lane: the first, in a vector loop.
Term evaluate_scalar(Emitter& emitter, const Expr& expr, const Scope& scope);

/// Evaluates the largest parts of `expr` that inner loops do not change.
void hoist(Emitter& emitter, const Expr& expr, Scope& scope);

/// False where `expr`, once evaluated, is known to be at its fill.
Value presence(Emitter& emitter, const Expr& expr, const Scope& scope);

/// A value on its way into a running total. A product is kept as two factors, to be fused.
class Addend {
 public:
  Addend(Emitter& emitter, Op op, const Expr& term, Scope& scope);

  /// `total` with one vector of this combined into it.
  [[nodiscard]] Number added_to(const Number& total, int vector) const;
  [[nodiscard]] const Value& fault() const { return first_.fault; }

 private:
  ir::Builder& builder_;
  Op op_;
  Term first_;
  std::optional<Term> second_;
  Value present_ = true;
};

}  // namespace fibril::cpu
