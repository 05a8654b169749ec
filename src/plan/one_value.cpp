#include "plan/one_value.hpp"

#include <algorithm>

#include "plan/cost.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;

/// Whether a call is linear in one operand, or chooses it.
bool passes_on(const lang::Node& call, std::size_t operand) {
  switch (call.op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Negate: return true;
    case Op::Cast: return is_inexact(call.dtype);
    case Op::Divide: return operand == 0;
    case Op::Where: return operand > 0;
    default: return false;
  }
}

void visit_pinned_reductions(const Expr& expr, FunctionRef<void(const lang::Node&)> see,
                             bool is_pinned = false) {
  if (is_pinned && expr->kind == Kind::Reduce) {
    see(*expr);
  }
  for (const Expr& operand : expr->operands) {
    if (operand->reduces) {
      visit_pinned_reductions(operand, see, is_pinned || is_call(expr, Op::Pin));
    }
  }
}

}  // namespace

bool has_free_reduction(const Expr& expr) {
  return expr->reduces && !is_call(expr, Op::Pin) &&
         ((expr->kind == Kind::Reduce && is_inexact(expr->dtype)) ||
          std::ranges::any_of(expr->operands, has_free_reduction));
}

void visit_reads(const Expr& expr, FunctionRef<void(const lang::Node&, bool feeds_sum)> see) {
  const auto descend = [&](const auto& self, const Expr& node, bool feeds_sum) -> void {
    if (node->kind == Kind::Access) {
      see(*node, feeds_sum);
    }
    for (std::size_t operand = 0; operand < node->operands.size(); ++operand) {
      self(self, node->operands[operand],
           is_reduce(node, Op::Add) ||
               (feeds_sum && node->kind == Kind::Call && passes_on(*node, operand)));
    }
  };
  descend(descend, expr, false);
}

IndexSet pinned_indices(const Expr& expr) {
  IndexSet indices;
  visit_pinned_reductions(expr,
                          [&](const lang::Node& reduce) { indices |= IndexSet(reduce.indices); });
  return indices;
}

IndexSet pinned_vector_indices(const Plan& plan, const Expr& expr) {
  IndexSet indices;
  visit_pinned_reductions(expr, [&](const lang::Node& reduce) {
    const int index = reduce.indices.back();
    const Expr& body = reduce.operands[0];
    bool suits = !body->reduces && plan.extents[index] >= 2;
    visit(body, [&](const Expr& node) {
      suits = suits && (node->kind != Kind::Access ||
                        (!plan.types[node->id].sparse &&
                         (!node->free.contains(index) || reads_neighbours(plan, *node, index))));
    });
    if (suits) {
      indices.insert(index);
    }
  });
  return indices;
}

}  // namespace fibril::plan
