#include "plan/cursors.hpp"

#include <algorithm>

namespace fibril::plan {

using lang::Fit;
using Form = Condition::Form;

const Expr& subscript_at(const Plan& plan, const lang::Node& access, int level) {
  return access.operands[plan.tensors[access.id].format.levels[level].mode];
}

Expr numerator_of(const Expr& subscript) {
  return is_call(subscript, Op::FloorDivide) ? subscript->operands[0] : subscript;
}

std::optional<Slope> slope_of(const Expr& subscript, int index) {
  const std::int64_t stride = coefficient_of(numerator_of(subscript), index).value_or(0);
  const bool divides = is_call(subscript, Op::FloorDivide);
  const Slope slope{stride, divides ? subscript->operands[1]->value.as_integer() : 1};
  return slope.stride > 0 && slope.divisor > 0 ? std::optional(slope) : std::nullopt;
}

int sparse_depth(const Format& format) {
  int depth = format.depth();
  while (depth > 0 && levels::type_of(format.levels[depth - 1].kind).is_full) {
    --depth;
  }
  return depth;
}

std::vector<Cursor> find_cursors(const Plan& plan, const Expr& body) {
  std::vector<Cursor> cursors;
  const auto collect = [&](const auto& self, const Expr& node, bool chooses) -> void {
    for (const Expr& operand : node->operands) {
      // A lookup's own cursor descends first.
      self(self, operand, chooses || (is_call(node, Op::Where) && operand == node->operands[0]));
    }
    if (node->kind != lang::Kind::Access || !plan.types[node->id].sparse) {
      return;
    }
    if (const int known = cursor_of(plan, cursors, *node); known >= 0) {
      ++cursors[known].uses;
      cursors[known].is_plain_factor = false;
      return;
    }
    const Format& format = plan.tensors[node->id].format;
    int depth = sparse_depth(format);
    for (int level = depth; level < format.depth(); ++level) {
      depth = node->fits[format.levels[level].mode] >= Fit::Padded ? level + 1 : depth;
    }
    cursors.push_back({node, depth, 1, !chooses});
  };
  collect(collect, body, false);
  return cursors;
}

int cursor_of(const Plan& plan, const std::vector<Cursor>& cursors, const lang::Node& access) {
  for (int number = 0; number < std::ssize(cursors); ++number) {
    const lang::Node& own = *cursors[number].access;
    if (plan.tensors[own.id].pattern == plan.tensors[access.id].pattern &&
        own.fits == access.fits &&
        std::ranges::equal(own.operands, access.operands, lang::same_expr)) {
      return number;
    }
  }
  return -1;
}

Condition condition_of(const Plan& plan, const std::vector<Cursor>& cursors,
                       const lang::Support& support) {
  using Source = lang::Support::Form;
  if (!support.is_sparse()) {
    return {};  // a constant is computed everywhere, like anything dense
  }
  if (support.form == Source::Stored) {
    return {Form::Present, cursor_of(plan, cursors, *support.node)};
  }
  if (support.form == Source::Passes) {
    return {.form = Form::Passes, .test = support.test};
  }
  Condition joined{support.form == Source::Any ? Form::Any : Form::All};
  for (const lang::Support& source : support.parts) {
    Condition part = condition_of(plan, cursors, source);
    for (Condition& piece :
         part.form == joined.form ? std::span(part.parts) : std::span(&part, 1)) {
      if (std::ranges::count(joined.parts, piece) == 0) {
        joined.parts.push_back(std::move(piece));
      }
    }
  }
  return joined.parts.size() == 1 ? std::move(joined.parts[0]) : std::move(joined);
}

bool requires_cursor(const Condition& condition, int cursor) {
  const auto in_part = [&](const Condition& part) { return requires_cursor(part, cursor); };
  switch (condition.form) {
    case Form::Passes:
    case Form::Present: return condition.cursor == cursor;
    case Form::All: return std::ranges::any_of(condition.parts, in_part);
    default: return std::ranges::all_of(condition.parts, in_part);
  }
}

std::vector<lang::Test> tests_in(const Condition& condition) {
  std::vector<lang::Test> tests(condition.form == Form::Passes ? 1 : 0, condition.test);
  for (const Condition& part : condition.parts) {
    std::ranges::copy(tests_in(part), std::back_inserter(tests));
  }
  return tests;
}

bool mentions(const Condition& condition, int cursor) {
  return condition.cursor == cursor ||
         std::ranges::any_of(condition.parts,
                             [&](const Condition& part) { return mentions(part, cursor); });
}

}  // namespace fibril::plan
