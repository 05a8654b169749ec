#include "lang/padding.hpp"

#include <algorithm>

#include "lang/sparsity.hpp"

namespace fibril::lang {

std::set<int> padded_with_fills(const Program& program, std::span<const Statement> statements,
                                const Checked& checked) {
  std::set<int> filled;
  std::ranges::copy_if(program.inputs, std::inserter(filled, filled.end()),
                       [&](int input) { return !checked.tensors[input].fill.is_zero(); });
  std::set<int> padded;
  for (const Statement& statement : statements) {
    visit(statement.body, [&](const Expr& node) {
      if (node->kind != Kind::Access || !filled.contains(node->id)) {
        return;
      }
      filled.insert(statement.tensor);
      if (program.tensors[node->id].statement >= 0 && is_padded(node)) {
        padded.insert(node->id);
      }
    });
  }
  return padded;
}

std::map<int, Scalar> fills_if_sparse(const Program& program, std::span<const Statement> statements,
                                      Checked& checked) {
  std::vector<TensorType> types = checked.tensors;
  for (const int input : program.inputs) {
    types[input].sparse = !checked.shapes[input].empty();
  }
  SparsityAnalysis analysis(types, checked.extents, true);
  std::map<int, Scalar> fills;
  for (const Statement& statement : statements) {
    const Sparsity& sparsity = analysis.of(statement.body);
    TensorType& type = types[statement.tensor];
    type.sparse = !sparsity.support.is_dense();
    type.fill = fills[statement.tensor] = sparsity.fill;
  }
  checked.needs_exact_extents |= analysis.used_exact_extents();
  return fills;
}

Expr where_inside(const Node& access, const Statement& statement, const Expr& value,
                  const Scalar& outside) {
  Expr inside;
  const auto require = [&](Op op, const Expr& subscript, const Expr& limit) {
    const Expr test = make_call(op, DType::Bool, {subscript, limit});
    inside = inside ? make_call(Op::And, DType::Bool, {inside, test}) : test;
  };
  for (std::size_t mode = 0; mode < access.operands.size(); ++mode) {
    if (access.fits[mode] == Fit::Padded) {
      require(Op::GreaterEqual, access.operands[mode], make_literal(std::int64_t{0}));
      require(Op::Less, access.operands[mode], make_extent(statement.indices[mode]));
    }
  }
  return inside ? make_call(Op::Where, value->dtype, {inside, value, make_literal(outside)})
                : value;
}

}  // namespace fibril::lang
