// Turns a stencil's expressions into a graph without loops, for the CPU's pipelines and for the
// chip's static schedules. Reductions are written out term by term, and a statement is evaluated at
// the subscripts that read it. A target supplies the graph's values.

#pragma once

#include "base/arithmetic.hpp"
#include "base/function_ref.hpp"
#include "lang/affine.hpp"

namespace fibril::lang {

/// The terms of a reduction, or 1 for any other node.
inline std::int64_t terms_of(const Node& node, std::span<const std::int64_t> extents) {
  std::int64_t terms = 1;
  for (const int index : node.indices) {
    terms = saturating_multiply(terms, extents[index]);
  }
  return terms;
}

template <class Value>
class Unroller {
 public:
  Unroller(const Unroller&) = delete;
  Unroller& operator=(const Unroller&) = delete;
  virtual ~Unroller() = default;

 protected:
  /// `most_steps` bounds the time, and `most_depth` the stack.
  Unroller(std::span<const std::int64_t> extents, int most_steps, int most_depth)
      : extents_(extents), steps_left_(most_steps), depth_left_(most_depth) {}

  virtual Value evaluate(const Expr& expr, Bindings& bindings) {
    if (--steps_left_ < 0 || --depth_left_ < 0) {
      give_up();
    }
    Value value = evaluate_node(expr, bindings);
    ++depth_left_;
    return value;
  }

  /// The body of a statement over `indices`, at those subscripts.
  Value evaluate_at(const Expr& body, std::span<const int> indices,
                    std::span<const Affine> subscripts) {
    Bindings bindings;
    for (std::size_t mode = 0; mode < indices.size(); ++mode) {
      bindings[indices[mode]] = subscripts[mode];
    }
    return evaluate(body, bindings);
  }

  std::vector<Value> evaluate_operands(const Node& node, Bindings& bindings) {
    std::vector<Value> values;
    values.reserve(node.operands.size());
    for (const Expr& operand : node.operands) {
      values.push_back(evaluate(operand, bindings));
    }
    return values;
  }

  /// Calls `see` with each value of `indices` bound, in the interpreter's order.
  void for_each_term(std::span<const int> indices, Bindings& bindings, FunctionRef<void()> see) {
    if (indices.empty()) {
      see();
      return;
    }
    for (std::int64_t term = 0; term < extents_[indices[0]]; ++term) {
      bindings[indices[0]] = {term};
      for_each_term(indices.subspan(1), bindings, see);
    }
  }

  /// Throws, since a limit was passed.
  [[noreturn]] virtual void give_up() const = 0;
  /// The value of every literal, extent and index, and of what else the target gets from the
  /// indices alone. It refuses the kinds of node that no function below takes.
  virtual std::optional<Value> leaf(const Expr& expr, const Bindings& bindings) = 0;
  [[nodiscard]] virtual std::optional<Scalar> constant_of(const Value& value) const = 0;
  virtual Value call(const Node& node, const std::vector<Value>& operands) = 0;
  virtual Value access(const Node& node, Bindings& bindings) = 0;
  virtual Value reduce(const Expr& expr, Bindings& bindings) = 0;

  std::span<const std::int64_t> extents_;

 private:
  Value evaluate_node(const Expr& expr, Bindings& bindings) {
    if (std::optional<Value> value = leaf(expr, bindings)) {
      return std::move(*value);
    }
    if (expr->kind != Kind::Call) {
      return expr->kind == Kind::Access ? access(*expr, bindings) : reduce(expr, bindings);
    }
    std::vector<Value> operands;
    for (const Expr& operand : expr->operands) {
      operands.push_back(evaluate(operand, bindings));
      // The branch that is never taken may read what has no value.
      if (const std::optional<Scalar> test =
              expr->op == Op::Where ? constant_of(operands[0]) : std::nullopt) {
        return evaluate(expr->operands[test->is_zero() ? 2 : 1], bindings);
      }
    }
    return call(*expr, operands);
  }

  int steps_left_;
  int depth_left_;
};

}  // namespace fibril::lang
