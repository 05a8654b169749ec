#include "cpu/stencil/constants.hpp"

#include "base/arithmetic.hpp"
#include "lang/interpreter.hpp"
#include "lang/unroller.hpp"

namespace fibril::cpu::stencil {

Constants::Constants(const lang::Program& program, const lang::Checked& checked)
    : program_(program), own_(checked) {
  own_.statements.clear();
  for (const lang::Statement& statement : checked.statements) {
    std::int64_t terms = saturating_product(checked.shapes[statement.tensor]);
    bool reads_constants = true;
    visit(statement.body, [&](const lang::Expr& node) {
      reads_constants = reads_constants && (node->kind != lang::Kind::Access || has(node->id));
      terms = saturating_multiply(terms, terms_of(*node, checked.extents));
    });
    if (reads_constants && terms <= kMostTableEntries) {
      places_[statement.tensor] = own_.statements.size();
      own_.statements.push_back(statement);
    }
  }
}

const Tensor* Constants::values(int tensor) {
  if (!values_) {
    try {
      values_ = lang::interpret(program_, own_, {});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Value) {
        throw;
      }
      return nullptr;
    }
  }
  return &(*values_)[places_.at(tensor)];
}

}  // namespace fibril::cpu::stencil
