#include "lang/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/fail.hpp"
#include "lang/extents.hpp"
#include "lang/lexer.hpp"
#include "lang/padding.hpp"
#include "lang/sparsity.hpp"
#include "lang/specials.hpp"
#include "lang/types.hpp"

namespace fibril::lang {
namespace {

using About = Assumption::About;

void check_given_extents(const Program& program, const CheckOptions& options) {
  for (const auto& [name, extent] : options.extents) {
    if (std::ranges::count(program.indices, name, &Index::name) == 0) {
      fail(ErrorKind::Value, "an extent is given for {}, which is not an index of the program",
           name);
    }
    if (extent < 0) {
      fail(ErrorKind::Value, "the extent of {} is {}; it cannot be negative", name, extent);
    }
  }
}

/// The inputs among `tensors`, and those from which the others are computed.
std::set<int> inputs_behind(std::set<int> tensors, const Checked& checked) {
  for (const Statement& statement : std::views::reverse(checked.statements)) {
    if (tensors.erase(statement.tensor) > 0) {
      visit(statement.body, [&](const Expr& node) {
        if (node->kind == Kind::Access) {
          tensors.insert(node->id);
        }
      });
    }
  }
  return tensors;
}

/// `expr`, in which each read outside a statement whose fill is not its padding is a choice.
Expr with_paddings(const Program& program, const Expr& expr, std::span<const Scalar> paddings,
                   Checked& checked) {
  Expr own = map_operands(expr, [&](const Expr& operand) {
    return with_paddings(program, operand, paddings, checked);
  });
  const int number = is_padded(own) ? program.tensors[own->id].statement : -1;
  if (number < 0) {
    return own;
  }
  const Scalar& fill = checked.tensors[own->id].fill;
  checked.pads_with_zeros &= fill.is_zero() && paddings[number].is_zero();
  return fill.same_value(paddings[number])
             ? own
             : where_inside(*own, checked.statements[number], own, paddings[number]);
}

/// Derives the sparsity of each of the `typed` statements. Returns true if it then learned
/// something of the operands' values that may make more of them sparse.
bool derive_sparsity(const Program& program, std::span<const Tensor* const> operands,
                     std::span<const Statement> typed, Checked& checked) {
  checked.needs_exact_extents = false;
  const std::set<int> padded = padded_with_fills(program, typed, checked);
  const std::map<int, Scalar> fills =
      padded.empty() ? std::map<int, Scalar>() : fills_if_sparse(program, typed, checked);
  SparsityAnalysis analysis(checked.tensors, checked.extents, true);
  std::vector<Scalar> paddings;
  checked.statements.clear();
  for (Statement statement : typed) {
    statement.body = with_paddings(program, statement.body, paddings, checked);
    const Sparsity& sparsity = analysis.of(statement.body);
    const bool is_scalar = statement.indices.empty();
    TensorType& type = checked.tensors[statement.tensor];
    paddings.push_back(padded.contains(statement.tensor) ? fills.at(statement.tensor)
                                                         : Scalar(0).cast(type.dtype));
    type.sparse = sparsity.support.is_sparse() && !is_scalar;
    type.fill = type.sparse ? sparsity.fill : paddings.back();
    type.specials = specials_of(statement.body, checked.tensors);
    if (is_scalar && sparsity.support.is_constant()) {
      type.value = sparsity.fill;
    }
    checked.statements.push_back(std::move(statement));
  }
  checked.needs_exact_extents |= analysis.used_exact_extents();
  std::set<int> values = inputs_behind(analysis.wanted_values(), checked);
  values.merge(inputs_behind(padded, checked));
  const std::set<int> specials = inputs_behind(analysis.wanted_specials(), checked);
  const std::size_t known = checked.assumptions.size();
  const auto assume = [&](About about, int input) {
    const bool is_new = std::ranges::none_of(checked.assumptions, [&](const Assumption& made) {
      return made.about == about && made.input == input;
    });
    if (is_new) {
      checked.assumptions.push_back({about, input});
    }
    return is_new;
  };
  for (int input = 0; input < std::ssize(operands); ++input) {
    const int tensor = program.inputs[input];
    if (values.contains(tensor) && operands[input]->rank() == 0 && assume(About::Value, input)) {
      checked.tensors[tensor].value = operands[input]->item();
    }
    if (specials.contains(tensor) && assume(About::Specials, input)) {
      checked.tensors[tensor].specials = specials_of(*operands[input]);
    }
  }
  return checked.assumptions.size() > known;
}

/// The value of an expression of literals and scalar inputs, if it has one.
std::optional<Scalar> value_of_scalars(const Program& program, const Expr& expr,
                                       std::span<const Tensor* const> operands) {
  if (expr->kind == Kind::Access) {
    return operands[std::ranges::find(program.inputs, expr->id) - program.inputs.begin()]->item();
  }
  std::vector<Scalar> values;
  for (const Expr& operand : expr->operands) {
    const std::optional<Scalar> value = value_of_scalars(program, operand, operands);
    if (!value) {
      return std::nullopt;
    }
    values.push_back(*value);
  }
  return values.empty() ? expr->value : apply(expr->op, expr->dtype, values);
}

void check_range(const Program& program, const Assumption& assumption,
                 std::span<const Tensor* const> operands) {
  const std::optional<Scalar> value = value_of_scalars(program, assumption.value, operands);
  if (value && !value->fits(assumption.dtype)) {
    refuse_at(program.text, {assumption.value->place},
              fmt::format(
                  "{} is {}, which does not fit in {}; cast the other operand to a wider type",
                  print(assumption.value, program), value->to_string(), name_of(assumption.dtype)));
  }
}

}  // namespace

Checked check(const Program& program, std::span<const Tensor* const> operands,
              const CheckOptions& options) {
  check_given_extents(program, options);
  Checked checked;
  checked.tensors.resize(program.tensors.size());
  checked.shapes.resize(program.tensors.size());
  checked.extents.resize(program.indices.size());
  for (std::size_t input = 0; input < operands.size(); ++input) {
    const Tensor& operand = *operands[input];
    checked.tensors[program.inputs[input]] = {operand.dtype(), operand.is_weak(),
                                              !operand.is_dense(), operand.fill()};
    checked.shapes[program.inputs[input]] = operand.shape();
  }
  std::vector<Statement> typed;
  for (int number = 0; number < std::ssize(program.statements); ++number) {
    Statement statement = program.statements[number];
    const bool is_last = number + 1 == std::ssize(program.statements);
    infer_extents(program, number, options, operands, checked);
    statement.body =
        infer_types(program, statement.body, is_last ? options.dtype : std::nullopt, checked);
    checked.tensors[statement.tensor].dtype = statement.body->dtype;
    typed.push_back(std::move(statement));
  }
  assumptions_hold(program, checked, operands);  // a range refuses if it fails
  while (derive_sparsity(program, operands, typed, checked)) {
  }
  return checked;
}

bool assumptions_hold(const Program& program, const Checked& checked,
                      std::span<const Tensor* const> operands) {
  return std::ranges::all_of(checked.assumptions, [&](const Assumption& assumption) {
    if (assumption.about == About::Range) {
      check_range(program, assumption, operands);
      return true;
    }
    const Tensor& operand = *operands[assumption.input];
    if (assumption.about == About::Extent) {
      return operand.item().identical(assumption.value->value);
    }
    const TensorType& type = checked.tensors[program.inputs[assumption.input]];
    return assumption.about == About::Value ? type.value && operand.item().identical(*type.value)
                                            : specials_of(operand) == type.specials;
  });
}

Error describe_failure(const Program& program, const Node& node) {
  std::string message = "integer division by zero";
  if (node.kind == Kind::Access || (node.op == Op::Inside && node.id >= 0)) {
    message = fmt::format(
        "a lookup is out of range: a value used as a subscript lies outside {0}. Negative ones do "
        "not count from the end; to pass over them, write where(p(i) >= 0, {0}(p(i)), 0)",
        program.text.substr(node.place,
                            word_length(std::string_view(program.text).substr(node.place))));
  } else if (node.op == Op::Inside) {
    message =
        "a scatter is out of range: a subscript is negative, or not below the extent of its axis. "
        "Give a larger extent, or drop such terms with h(k:n) = sum(e, where(g(e) == index(k), "
        "v(e), 0))";
  } else if (node.op == Op::Power) {
    message = "an integer is raised to a negative power; cast it to a float";
  } else if (node.op == Op::Narrow) {
    message = "a sum of products of 8-bit integers does not fit in int32; cast one factor to int64";
  }
  return {ErrorKind::Value, annotate(program.text, {node.place}, message)};
}

}  // namespace fibril::lang
