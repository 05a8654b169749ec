#include "onyx/dense/tensors.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "lang/interpreter.hpp"
#include "lang/print.hpp"
#include "lang/unroller.hpp"

namespace fibril::onyx::dense {
namespace {

using lang::Expr;
using lang::Kind;

/// The most terms that the compiler adds up for one constant tensor.
constexpr std::int64_t kMostConstantTerms = 1 << 20;

/// Whether a stage that computed it would do no less than one that read it.
bool is_trivial(const Expr& expr) {
  return lang::is_call(expr, Op::Cast) ? is_trivial(expr->operands[0])
                                       : expr->kind != Kind::Call && expr->kind != Kind::Reduce;
}

}  // namespace

std::int64_t count_terms(const Expr& expr, std::span<const std::int64_t> extents) {
  std::int64_t terms = 1;
  for (const Expr& operand : expr->reduces ? expr->operands : std::vector<Expr>()) {
    terms = std::max(terms, count_terms(operand, extents));
  }
  return saturating_multiply(terms, terms_of(*expr, extents));
}

Range measure_range(const Tensor& tensor) {
  if (is_inexact(tensor.dtype())) {
    return range_of(tensor.dtype());
  }
  // A saved plan has its ranges as doubles, so they are measured as doubles too.
  const Tensor numbers = tensor.as_type(DType::Float64).to_dense();
  double low = tensor.fill().as_real();
  double high = low;
  for (const double number : numbers.values().as<double>().first(numbers.nnz())) {
    low = std::min(low, number);
    high = std::max(high, number);
  }
  return {static_cast<__int128>(low), static_cast<__int128>(high)};
}

Tensors::Tensors(const Chip& chip, const lang::Program& program, const lang::Checked& checked,
                 std::span<const Tensor* const> operands, Proof proof)
    : program(program),
      checked(checked),
      proof(proof),
      operands_(operands),
      rom_words_(chip.mem.bytes / 2) {
  for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
    const lang::TensorType& type = checked.tensors[tensor];
    variables.push_back(
        {program.tensors[tensor].name, type.dtype, checked.shapes[tensor], type.fill});
    variables.back().is_small = saturating_product(checked.shapes[tensor]) <= rom_words_;
  }
  for (std::size_t input = 0; input < operands.size(); ++input) {
    Variable& variable = variables[program.inputs[input]];
    const bool is_measured = is_integer(variable.dtype) &&
                             (proof > Proof::Types || size_of(variable.dtype) > sizeof(Word));
    variable.range = is_measured ? measure_range(*operands[input]) : range_of(variable.dtype);
  }
  for (int number = 0; number < std::ssize(checked.statements); ++number) {
    add_statement(checked.statements[number], number);
  }
}

void Tensors::add_statement(const lang::Statement& statement, int number) {
  Variable& variable = variables[statement.tensor];
  variable.definition = {statement.indices, statement.body, number};
  variable.is_stored = false;
  variable.is_small &=
      saturating_multiply(saturating_product(variable.shape),
                          count_terms(statement.body, checked.extents)) <= kMostConstantTerms;
  variable.is_constant = variable.is_small;
  visit(statement.body, [&](const Expr& node) {
    if (node->kind == Kind::Access) {
      Variable& read = variables[node->id];
      variable.is_small &= read.is_small;
      variable.is_constant &= read.is_constant;
      // Only the host pads: a stream of a stage goes on past the edge of its tensor.
      read.is_stored |= std::ranges::count(node->fits, lang::Fit::Padded) > 0;
    }
  });
}

std::vector<int> Tensors::sources(int tensor,
                                  FunctionRef<bool(const Variable&)> is_followed) const {
  std::set<int> found{tensor};
  for (std::vector<int> open{tensor}; !open.empty();) {
    const Variable& variable = variables[open.back()];
    open.pop_back();
    if (!variable.definition) {
      continue;
    }
    visit(variable.definition->body, [&](const Expr& node) {
      if (node->kind == Kind::Access && is_followed(variables[node->id]) &&
          found.insert(node->id).second) {
        open.push_back(node->id);
      }
    });
  }
  return {found.begin(), found.end()};
}

const Tensor& Tensors::values(int tensor) {
  if (values_.contains(tensor)) {
    return values_.at(tensor);
  }
  lang::Checked needed = checked;
  needed.statements.clear();
  std::set<int> statements;
  for (const int source : sources(tensor, [](const Variable&) { return true; })) {
    if (source < std::ssize(program.tensors) && program.tensors[source].statement >= 0) {
      statements.insert(program.tensors[source].statement);
    }
  }
  for (const int statement : statements) {
    needed.statements.push_back(checked.statements[statement]);
  }
  if (statements.empty()) {
    const auto input = std::ranges::find(program.inputs, tensor) - program.inputs.begin();
    return values_.emplace(tensor, operands_[input]->to_dense()).first->second;
  }
  return values_.emplace(tensor, lang::interpret(program, needed, operands_).back()).first->second;
}

std::set<int> Tensors::inputs_of(const std::set<int>& tensors) const {
  std::set<int> inputs;
  for (const int tensor : tensors) {
    std::ranges::copy_if(sources(tensor, [](const Variable&) { return true; }),
                         std::inserter(inputs, inputs.end()),
                         [&](int source) { return !variables[source].definition; });
  }
  return inputs;
}

/// A long reduction below the top if there is one, and else the part nearest to half of the whole.
Expr Tensors::choose_part(const Expr& body) const {
  Expr top = body;
  while (top->kind == Kind::Reduce && top->op == body->op) {
    top = top->operands[0];
  }
  Expr best;
  std::pair<std::int64_t, int> best_merit;
  visit(top, [&](const Expr& node) {
    const bool is_all = node == top && body->kind != Kind::Reduce;
    const std::pair merit{node->kind == Kind::Reduce ? count_terms(node, checked.extents) : 0,
                          -std::abs(2 * count_nodes(node) - count_nodes(top))};
    bool reads = false;
    visit(node, [&](const Expr& inner) { reads |= inner->kind == Kind::Access; });
    if (!is_all && reads && !is_trivial(node) && (!best || merit > best_merit)) {
      best = node;
      best_merit = merit;
    }
  });
  return best;
}

bool Tensors::split(int tensor) {
  std::vector<int> inlined = sources(
      tensor, [](const Variable& source) { return !source.is_stored && !source.is_constant; });
  std::erase(inlined, tensor);
  if (!inlined.empty()) {
    const auto terms = [&](int source) {
      return count_terms(variables[source].definition->body, checked.extents);
    };
    const int longest = std::ranges::max(inlined, {}, terms);
    variables[terms(longest) > kMostTerms ? longest : inlined[inlined.size() / 2]].is_stored = true;
    return true;
  }
  Definition& whole = *variables[tensor].definition;
  const Expr part = choose_part(whole.body);
  if (!part) {
    return false;
  }
  const std::vector<int> indices = part->free.items();
  const int number = static_cast<int>(variables.size());
  Variable& stored = variables.emplace_back();
  stored.name = fmt::format("{}.{}", variables[tensor].name, number);
  stored.dtype = part->dtype;
  stored.fill = Scalar(0).cast(part->dtype);
  stored.definition = {indices, part, whole.statement};
  for (const int index : indices) {
    stored.shape.push_back(checked.extents[index]);
  }
  whole.body = replace(whole.body, part, lang::make_access(number, part->dtype, indices));
  return true;
}

std::string Tensors::formula(int tensor) const {
  const auto name = [&](int id) { return variables[id].name; };
  const auto index = [&](int id) { return program.indices[id].name; };
  const Definition& definition = *variables[tensor].definition;
  const std::string indices = join(definition.indices, ",", index);
  return fmt::format("{}{} = {}", name(tensor), indices.empty() ? "" : "(" + indices + ")",
                     print(definition.body, lang::Names{name, index, index}));
}

}  // namespace fibril::onyx::dense
