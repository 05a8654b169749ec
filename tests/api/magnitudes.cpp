#include "api/magnitudes.hpp"

#include "lang/interpreter.hpp"

namespace fibril::testing {
namespace {

using lang::Expr;

/// The magnitudes of tensor n are tensor n + `offset`.
Expr magnitude_of(const lang::Program& program, const Expr& expr, int offset) {
  const auto of = [&](std::size_t operand) {
    return magnitude_of(program, expr->operands[operand], offset);
  };
  const auto call = [](Op op, std::vector<Expr> operands) {
    return make_call(op, DType::Float64, std::move(operands));
  };
  Expr own = call(Op::Abs, {make_cast(expr, DType::Float64)});
  if (!is_float(expr->dtype)) {
    return own;
  }
  if (expr->kind == lang::Kind::Access && program.tensors[expr->id].statement >= 0) {
    lang::Node read = *expr;
    read.id += offset;
    read.dtype = DType::Float64;
    return make(std::move(read));
  }
  if (is_reduce(expr, Op::Add)) {
    return make_reduce(Op::Add, expr->indices, of(0));
  }
  if (expr->kind != lang::Kind::Call) {
    return own;
  }
  switch (expr->op) {
    case Op::Add:
    case Op::Subtract: return call(Op::Add, {of(0), of(1)});
    case Op::Multiply: return call(Op::Multiply, {of(0), of(1)});
    case Op::Min:
    case Op::Max: return call(Op::Max, {of(0), of(1)});
    case Op::Divide:
    case Op::Power:
      return call(expr->op, {of(0), call(Op::Abs, {make_cast(expr->operands[1], DType::Float64)})});
    case Op::Where: return call(Op::Where, {expr->operands[0], of(1), of(2)});
    case Op::Negate:
    case Op::Abs:
    case Op::Cast: return of(0);
    default: return own;
  }
}

}  // namespace

std::vector<Tensor> magnitudes_of(lang::Program program, lang::Checked checked,
                                  std::span<const Tensor* const> operands) {
  const auto offset = static_cast<int>(program.tensors.size());
  for (int tensor = 0; tensor < offset; ++tensor) {
    program.tensors.push_back(program.tensors[tensor]);
    checked.tensors.push_back({.fill = 0.0});
    checked.shapes.push_back(checked.shapes[tensor]);
  }
  const std::vector<lang::Statement> statements = checked.statements;
  for (const lang::Statement& statement : statements) {
    checked.statements.push_back({statement.tensor + offset, statement.indices,
                                  magnitude_of(program, statement.body, offset)});
  }
  const std::vector<Tensor> results = lang::interpret(program, checked, operands);
  return {results.begin() + std::ssize(statements), results.end()};
}

}  // namespace fibril::testing
