#pragma once

// The element-wise emitter: numbers of every dtype, as scalars or vectors of IR values.

#include <span>

#include "base/op.hpp"
#include "ir/builder.hpp"

namespace fibril::ir {

/// A complex number is two values. A 16-bit float is a float32 that is rounded after each step.
struct Number {
  DType dtype = DType::Int64;
  Value real;
  Value imaginary;

  [[nodiscard]] int lanes() const { return real.type.lanes; }
};

/// The element type that holds one part of a `dtype` in registers.
DType register_type(DType dtype);

Number constant_number(const Scalar& value);

/// `number` with each part put through `change`.
Number map_parts(const Number& number, FunctionRef<Value(const Value&)> change);

Number select(const Value& condition, const Number& chosen, const Number& otherwise);
Number broadcast(const Number& number, int lanes);
Number extract(const Number& number, int first, int count = 1);
Number compose(std::span<const Number> lanes);

/// `lanes` neighbouring numbers at `pointer`. Masked lanes give zero.
Number load_number(const Value& pointer, DType dtype, int lanes, const Value& mask, bool is_input);
void store_number(const Value& pointer, const Number& number, const Value& mask = true);

Number cast(const Number& number, DType dtype);

/// Emits `op` as `fibril::apply` defines it. Where that has no value, this gives any.
Number apply(Builder& builder, Op op, DType result, std::span<const Number> operands);

/// Whether integer `op` has no value for this first and last operand.
Value has_no_value(Op op, const Number& left, const Number& right);

/// a * b + addend, fused where the processor can.
Number multiply_add(const Number& a, const Number& b, const Number& addend);

/// The lanes of `number`, combined pairwise by `op`.
Number reduce_lanes(Builder& builder, Op op, Number number);

/// A `Variable` for a number.
class NumberVariable {
 public:
  NumberVariable(Builder& builder, const Number& initial);

  [[nodiscard]] Number get() const;
  void set(const Number& number) const;
  [[nodiscard]] std::vector<Variable> parts() const;

 private:
  DType dtype_;
  Variable real_;
  Variable imaginary_;
};

}  // namespace fibril::ir
