#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "fibril/scalar.hpp"

namespace fibril {

/// The element-wise operations.
enum class Op : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  Min,
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Negate,
  Invert,
  Abs,
  Conj,
  Real,
  Imag,
  Floor,
  Ceil,
  Round,
  Sign,
  IsNan,
  IsInf,
  Sqrt,
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  Sinh,
  Cosh,
  Tanh,
  Sigmoid,
  Silu,
  Softplus,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Lgamma,
  Erf,
  Gelu,
  Cast,
  Where,
  // The compiler's own.
  Narrow,  ///< an int64 as an int32, with no value if it does not fit
  Inside,  ///< a subscript, with no value if it is outside the extent that follows it
  Stored,  ///< whether a read of a sparse tensor finds an entry
  Pin,     ///< its operand, computed in one fixed order wherever it stands
};

/// Binding strength, as in Python. A function call binds tightest.
enum class Precedence : std::uint8_t {
  Comparison,
  Or,
  And,
  Shift,
  Sum,
  Product,
  Unary,
  Power,
  Call,
};

struct OpInfo {
  Op op;
  std::string_view spelling;
  int arity;
  Precedence precedence;
  /// The first and last kinds of dtype that the operands may have.
  DTypeKind first_kind;
  DTypeKind last_kind;
};

std::span<const OpInfo> all_ops();
const OpInfo& info_of(Op op);

constexpr bool is_comparison(Op op) {
  return op >= Op::Equal && op <= Op::GreaterEqual;
}

constexpr bool gives_bool(Op op) {
  return is_comparison(op) || op == Op::IsNan || op == Op::IsInf;
}

/// Whether `op` turns integers into floats before it starts.
constexpr bool is_transcendental(Op op) {
  return op >= Op::Sqrt && op <= Op::Gelu;
}

constexpr bool is_division(Op op) {
  return op == Op::Divide || op == Op::FloorDivide || op == Op::Modulo;
}

/// What a power with this constant exponent comes down to: products, a quotient of them, a root
/// with them, or else `Power`.
Op power_by(const Scalar& exponent);

/// The value of `op`, of type `result`: the definition that generated code must match. Operands
/// have one type, apart from the condition of `Where`. There is no value for an integer divided
/// by zero, raised to a negative power, or too large to narrow.
std::optional<Scalar> apply(Op op, DType result, std::span<const Scalar> operands);

/// `apply` for the operations that reduce, which keep their type and always have a value.
Scalar combine(Op op, const Scalar& a, const Scalar& b);

/// What a reduction by `op` gives over nothing.
Scalar identity_of(Op op, DType dtype);

/// What a reduction by `op` gives over `count` copies of `value`.
Scalar repeat(Op op, const Scalar& value, std::int64_t count);

}  // namespace fibril
