#include "lang/types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/half.hpp"
#include "lang/extents.hpp"
#include "lang/integer_sums.hpp"
#include "lang/print.hpp"
#include "lang/recurrence.hpp"

namespace fibril::lang {
namespace {

/// Whether `expr` has only literals and weak scalars, so that its value is known before a run.
bool is_known_ahead(const Expr& expr) {
  if (expr->kind == Kind::Call) {
    return std::ranges::all_of(expr->operands, is_known_ahead);
  }
  return expr->kind == Kind::Literal || (expr->kind == Kind::Access && expr->weak);
}

/// Whether each value that a weak `expr` may have can be checked against a narrow type.
bool is_checkable(const Expr& expr) {
  return is_call(expr, Op::Where)
             ? is_checkable(expr->operands[1]) && is_checkable(expr->operands[2])
             : is_known_ahead(expr);
}

Type type_of(const Expr& expr) {
  // The previous step of a recurrence is weak only as the 0 that it starts from.
  return {expr->dtype, expr->weak, expr->weak && !is_checkable(expr) && !holds_previous(expr)};
}

Expr with_weakness(const Expr& expr, bool weak) {
  if (expr->weak == weak) {
    return expr;
  }
  Node node = *expr;
  node.weak = weak;
  return make(std::move(node));
}

class TypeChecker {
 public:
  TypeChecker(const Program& program, std::optional<DType> dtype, Checked& checked)
      : program_(program), dtype_(dtype), checked_(checked) {}

  Expr run(const Expr& body) {
    const Expr typed = check(body);
    const bool takes_dtype = typed->weak && dtype_;
    return with_weakness(takes_dtype ? cast_by_option(typed) : typed, false);
  }

 private:
  [[noreturn]] void refuse(Place place, const std::string& message) const {
    refuse_at(program_.text, {place}, message, ErrorKind::Type);
  }

  Expr check(const Expr& expr) {
    switch (expr->kind) {
      case Kind::Access: return check_access(*expr);
      case Kind::Call:
        return expr->op == Op::Inside ? check_inside(*expr) : fold(check_call(*expr));
      case Kind::Scan:
      case Kind::Reduce:
        return expr->operands.size() == 2 ? check_scatter(*expr) : check_reduce(*expr);
      case Kind::Select: return check_select(*expr);
      case Kind::Recurrence: return check_recurrence(*expr);
      case Kind::Previous:
        return make({.kind = Kind::Previous,
                     .dtype = previous_.dtype,
                     .weak = previous_.weak,
                     .id = expr->id});
      default: return expr;
    }
  }

  /// Folds calls on literals, so that -1 and 2**10 are literals too.
  static Expr fold(const Expr& expr) {
    std::vector<Scalar> values;
    for (const Expr& operand : expr->operands) {
      if (expr->kind != Kind::Call || operand->kind != Kind::Literal) {
        return expr;
      }
      values.push_back(operand->value);
    }
    const std::optional<Scalar> value =
        values.empty() ? std::nullopt : apply(expr->op, expr->dtype, values);
    if (!value) {
      return expr;
    }
    return make({.dtype = expr->dtype, .weak = expr->weak, .value = *value, .place = expr->place});
  }

  /// A weak integer must fit the type that it takes, as in NumPy.
  void require_fit(const Expr& expr, DType dtype) {
    if (is_call(expr, Op::Where)) {
      require_fit(expr->operands[1], dtype);
      require_fit(expr->operands[2], dtype);
    } else if (expr->kind == Kind::Literal && !expr->value.fits(dtype)) {
      refuse_at(program_.text, {expr->place},
                fmt::format("{} does not fit in {}; cast the other operand to a wider type",
                            expr->value.to_string(), name_of(dtype)));
    } else if (expr->kind != Kind::Literal && is_known_ahead(expr)) {
      checked_.assumptions.push_back({Assumption::About::Range, -1, expr, dtype});
    }
  }

  /// An implicit conversion.
  Expr convert(const Expr& expr, DType dtype) {
    if (expr->weak && is_integer(dtype) && dtype != expr->dtype) {
      require_fit(expr, dtype);
    }
    return make_cast(expr, dtype);
  }

  [[nodiscard]] Expr cast_by_option(const Expr& expr) const {
    const DType dtype = dtype_.value_or(expr->dtype);
    if (is_complex(expr->dtype) && !is_complex(dtype) && dtype != DType::Bool) {
      refuse(expr->place,
             fmt::format("this is {}, and dtype {} would drop its imaginary part; ask for a "
                         "complex dtype, or leave dtype out and write real(...) or abs(...)",
                         name_of(expr->dtype), name_of(dtype)));
    }
    return make_cast(expr, dtype);
  }

  Expr check_subscript(const Expr& written) {
    const std::optional<DType> dtype = std::exchange(dtype_, std::nullopt);  // not in subscripts
    const bool outer = std::exchange(in_subscript_, true);
    const Expr subscript = check(written);
    dtype_ = dtype;
    in_subscript_ = outer;
    if (is_inexact(subscript->dtype)) {
      refuse(subscript->place,
             fmt::format("a subscript must be an integer, and this one is {}; use // or a cast "
                         "such as int64(...)",
                         name_of(subscript->dtype)));
    }
    return make_cast(subscript, DType::Int64);
  }

  Expr check_inside(Node node) {
    const Expr subscript = node.operands[0];
    const Expr extent = node.operands[1];
    if (extent->kind == Kind::Extent &&
        fit_of(subscript, checked_.extents[extent->id], checked_.extents) <= Fit::Inside) {
      const bool joins = joins_indices(subscript, checked_.extents[extent->id], checked_.extents);
      node.fits = {joins ? Fit::Exact : Fit::Inside};
    }
    node.operands = {check_subscript(subscript), check_subscript(node.operands[1])};
    if (extent->kind != Kind::Extent) {  // as a derived program writes it
      node.operands[1] =
          fold(make_call(Op::Max, DType::Int64, {node.operands[1], make_literal(std::int64_t{0})}));
    }
    return make(std::move(node));
  }

  /// The terms have the types that they would have in a plain reduction.
  Expr check_scatter(Node node) {
    const Expr condition = check(node.operands[1]);
    node.operands.pop_back();
    const bool has_terms =
        std::ranges::none_of(node.indices, [&](int index) { return checked_.extents[index] == 0; });
    visit(condition, [&](const Expr& part) {  // with no entries to visit, no run would notice
      if (has_terms && is_call(part, Op::Inside) && part->operands[1]->kind == Kind::Extent &&
          checked_.extents[part->operands[1]->id] == 0 &&
          !(part->free & IndexSet(node.indices)).empty()) {
        throw describe_failure(program_, *part);
      }
    });
    const Expr typed = check_reduce(std::move(node));
    const Expr& reduce = is_call(typed, Op::Narrow) ? typed->operands[0] : typed;
    const Expr term = make_call(
        Op::Where, reduce->dtype,
        {condition, reduce->operands[0], make_literal(identity_of(reduce->op, reduce->dtype))},
        reduce->place);
    return replace(typed, reduce, make_reduce(reduce->op, reduce->indices, term));
  }

  Expr check_select(Node node) {
    const Expr body = node.operands[0] = with_weakness(check(node.operands[0]), false);
    const std::string_view name = selection_name(node);
    if (is_complex(body->dtype)) {
      refuse(node.place, fmt::format("complex numbers have no order, which {} needs; rank abs(...) "
                                     "or real(...)",
                                     name));
    }
    const int index = ranked_index(node);
    const std::int64_t extent = checked_.extents[index];
    const bool is_best = selection_of(node) == Selection::Best;
    const std::int64_t count = is_best ? 1 : checked_.extents[node.operands.back()->id];
    if (count > extent) {
      const std::string& along = program_.indices[index].name;
      refuse_at(
          program_.text, {node.place},
          is_best ? fmt::format("{0} of nothing: the extent of {1} is 0. Where that may be, "
                                "write {0}({1}:max(size(A,0), 1), ...) with the size that {1} has",
                                name, along)
                  : fmt::format("{0} cannot take {1} of the {2} values of {3}; ask for at most "
                                "{2}, as with min({1}, size(A,1))",
                                name, count, extent, along));
    }
    node.dtype = selection_of(node) == Selection::Top ? body->dtype : DType::Int64;
    return make(std::move(node));
  }

  Expr check_access(Node node) {
    for (std::size_t axis = 0; axis < node.operands.size(); ++axis) {
      Expr& subscript = node.operands[axis];
      node.fits.push_back(fit_of(subscript, checked_.shapes[node.id][axis], checked_.extents));
      subscript = check_subscript(subscript);
    }
    node.dtype = checked_.tensors[node.id].dtype;
    node.weak = checked_.tensors[node.id].weak;
    const Expr access = make(std::move(node));
    return access->weak ? access : cast_by_option(access);
  }

  void require_kind(const Node& node, DType dtype) const {
    const OpInfo& info = info_of(node.op);
    if (kind_of(dtype) < info.first_kind || kind_of(dtype) > info.last_kind) {
      refuse(node.place,
             fmt::format("'{}' is not defined for {}{}", info.spelling, name_of(dtype),
                         dtype == DType::Bool ? "; use ~ or xor, or cast to an integer" : ""));
    }
  }

  /// The type in which `op` works on operands that promote to `type`.
  [[nodiscard]] DType working_type(Op op, Type type) const {
    if (is_inexact(type.dtype)) {
      return type.dtype;
    }
    if (in_subscript_ && is_integer(type.dtype) && op != Op::Invert) {
      type.dtype = accumulator_for(type.dtype);
    }
    if (op == Op::Divide || (is_transcendental(op) && type.weak)) {
      return DType::Float64;
    }
    if (is_transcendental(op)) {
      return promote(type.dtype, DType::Float16);
    }
    const bool counts =
        is_division(op) || op == Op::Power || op == Op::ShiftLeft || op == Op::ShiftRight;
    return type.dtype == DType::Bool && counts ? DType::Int8 : type.dtype;
  }

  Expr check_call(const Node& node) {
    std::vector<Expr> operands;
    operands.reserve(node.operands.size());
    for (const Expr& operand : node.operands) {
      operands.push_back(check(operand));
    }
    if (node.op == Op::Cast) {
      return with_weakness(cast_through_sums(operands[0], node.dtype), false);
    }
    if (node.op == Op::Narrow) {  // as `fibril.dask` writes it back
      require_kind(node, operands[0]->dtype);
      return make_call(node.op, DType::Int32, {make_cast(operands[0], DType::Int64)}, node.place);
    }
    const std::span<Expr> values = std::span(operands).subspan(node.op == Op::Where ? 1 : 0);
    Type type = promote_types(type_of(values.front()), type_of(values.back()));
    if (is_comparison(node.op) && is_integer(values[0]->dtype) && is_integer(values[1]->dtype)) {
      return compare_integers(node, values[0], values[1], type.dtype);
    }
    require_kind(node, type.dtype);
    const DType working = working_type(node.op, type);
    for (Expr& value : values) {
      value = convert(value, working);
    }
    if (node.op == Op::Where) {
      operands[0] = make_cast(operands[0], DType::Bool);
    }
    const bool takes_part = node.op == Op::Abs || node.op == Op::Real || node.op == Op::Imag;
    type.dtype = takes_part ? real_part_of(working) : working;
    const Op op = working == DType::Bool ? logical_form(node.op) : node.op;
    return with_weakness(
        make_call(op, gives_bool(op) ? DType::Bool : type.dtype, std::move(operands), node.place),
        type.weak && !gives_bool(op));
  }

  /// Integers compare by value, even where no type holds both.
  static Expr compare_integers(const Node& node, const Expr& a, const Expr& b, DType promoted) {
    const auto compare = [&](Op op, const Expr& left, const Expr& right, DType dtype) {
      return make_call(op, DType::Bool, {make_cast(left, dtype), make_cast(right, dtype)},
                       node.place);
    };
    const auto fits = [&](const Expr& side) {
      return !side->weak || (side->kind == Kind::Literal && side->value.fits(promoted));
    };
    if (is_integer(promoted) && fits(a) && fits(b)) {
      return compare(node.op, a, b, promoted);
    }
    if (const DType common = promote(a->dtype, b->dtype); is_integer(common)) {
      return compare(node.op, a, b, common);
    }
    const bool left_is_signed = a->dtype != DType::UInt64;
    const Expr zero = make_literal(0);
    const Expr negative = compare(Op::Less, left_is_signed ? a : b, zero, DType::Int64);
    const Expr if_negative =
        compare(node.op, make_literal(left_is_signed ? -1 : 1), zero, DType::Int64);
    return make_call(Op::Where, DType::Bool,
                     {negative, fold(if_negative), compare(node.op, a, b, DType::UInt64)},
                     node.place);
  }

  /// Whether the program or the `dtype` option names the type in which `body` is summed.
  [[nodiscard]] bool names_type(const Expr& body, DType dtype) const {
    if (is_reduce(body, Op::Add) || is_reduce(body, Op::Multiply)) {
      return names_type(body->operands[0], dtype);
    }
    return is_integer(dtype) && (is_call(body, Op::Cast) || dtype_ == dtype);
  }

  /// Whether a product in a sum goes on through `expr`.
  static bool is_opened(const Expr& expr, bool opens_sums) {
    return is_call(expr, Op::Multiply) ||
           (opens_sums && is_reduce(expr, Op::Add) && !is_call(expr->operands[0], Op::Cast));
  }

  /// The checked factors of `expr`, and the indices of the sums that were opened to find them.
  void collect_factors(const Expr& expr, bool opens_sums, std::vector<Expr>& factors,
                       std::vector<int>& indices) {
    if (!is_opened(expr, opens_sums)) {
      if (!factors_.contains(expr)) {
        factors_.emplace(expr, check(expr));
      }
      factors.push_back(factors_.at(expr));
      return;
    }
    indices.insert(indices.end(), expr->indices.begin(), expr->indices.end());
    for (const Expr& operand : expr->operands) {
      collect_factors(operand, opens_sums, factors, indices);
    }
  }

  /// Such as x(i)**2 of integers, which stands for a product.
  static bool is_whole_power(const Expr& factor) {
    return is_call(factor, Op::Power) && is_integer(factor->dtype) && !factor->weak &&
           factor->operands[1]->kind == Kind::Literal && !fails_itself(*factor);
  }

  /// The product `expr`, with each factor converted to `dtype`.
  Expr product_in(const Expr& expr, bool opens_sums, DType dtype) {
    if (!is_opened(expr, opens_sums)) {
      const Expr& factor = factors_.at(expr);
      return is_whole_power(factor) ? make_call(Op::Power, dtype,
                                                {convert(factor->operands[0], dtype),
                                                 convert(factor->operands[1], dtype)},
                                                factor->place)
                                    : convert(factor, dtype);
    }
    Node node = *map_operands(
        expr, [&](const Expr& operand) { return product_in(operand, opens_sums, dtype); });
    node.dtype = dtype;
    return make(std::move(node));
  }

  /// Each factor is converted to the sum's type before anything is multiplied. Sums of integers
  /// inside it are part of it, so that its type does not depend on where they were placed.
  Expr check_sum(Node node) {
    const Expr body = node.operands[0];
    std::vector<int> indices = is_scan(node) ? std::vector{node.id} : node.indices;
    std::vector<Expr> factors;
    collect_factors(body, true, factors, indices);
    const bool is_exact = std::ranges::none_of(factors, is_inexact, &Node::dtype);
    if (!is_exact) {
      factors.clear();
      collect_factors(body, false, factors, indices);
    }
    Type type{DType::Bool, true};
    for (const Expr& factor : factors) {
      type = promote_types(type, type_of(factor));
    }
    const bool is_named = names_type(body, type.dtype);
    const bool of_bytes =
        !is_named && is_product_of_bytes(factors) && std::ranges::none_of(factors, is_whole_power);
    const bool is_safe = of_bytes && always_fits_int32(indices, factors, checked_.extents);
    node.dtype = is_safe ? DType::Int32 : accumulator_for(type.dtype);
    node.dtype = is_named ? type.dtype : node.dtype;
    node.operands[0] = product_in(body, is_exact, node.dtype);
    const Expr sum = make(std::move(node));
    return of_bytes && !is_safe ? make_call(Op::Narrow, DType::Int32, {sum}, sum->place) : sum;
  }

  Expr check_reduce(Node node) {
    if (node.op == Op::Add) {
      return check_sum(std::move(node));
    }
    Expr body = check(node.operands[0]);
    if (node.op == Op::Multiply && !names_type(node.operands[0], body->dtype)) {
      body = make_cast(body, accumulator_for(body->dtype));
    } else if (node.op == Op::And || node.op == Op::Or) {
      body = make_cast(body, DType::Bool);
    }
    require_kind(node, body->dtype);
    node.dtype = body->dtype;
    node.op = node.dtype == DType::Bool ? logical_form(node.op) : node.op;
    node.operands[0] = std::move(body);
    return make(std::move(node));
  }

  /// The state has the formula's type, found with the weak 0 that it starts from. Halves keep
  /// theirs in float32.
  Expr check_recurrence(Node node) {
    previous_ = {DType::Int64, true};
    const Expr first = run(node.operands[0]);
    node.dtype = is_half(first->dtype) ? DType::Float32 : first->dtype;
    Expr formula;
    do {
      previous_ = {formula ? formula->dtype : node.dtype, false};
      formula = check(node.operands[0]);
    } while (formula->dtype != previous_.dtype);
    node.dtype = formula->dtype;
    node.operands = recurrence_operands(formula);
    const Node& factor = *node.operands[0];
    if (is_inexact(node.dtype) && factor.kind == Kind::Literal && factor.value.same_value(1)) {
      node.kind = Kind::Scan;  // a running sum, and so as accurate as one
      node.op = Op::Add;
      node.operands = {terms_of_running_sum(node)};
    }
    const Expr state = make(std::move(node));
    return is_half(first->dtype) ? make_cast(state, first->dtype) : state;
  }

  const Program& program_;
  std::optional<DType> dtype_;
  Checked& checked_;
  Type previous_{};
  bool in_subscript_ = false;
  std::map<Expr, Expr> factors_;  // of sums, checked, so that nested sums check each once
};

}  // namespace

Type promote_types(Type a, Type b) {
  if (a.weak == b.weak) {
    const bool both_integers = a.weak && is_integer(a.dtype) && is_integer(b.dtype);
    return {both_integers ? std::max(a.dtype, b.dtype) : promote(a.dtype, b.dtype), a.weak,
            a.is_unbounded || b.is_unbounded};
  }
  const Type weak = a.weak ? a : b;
  DType strong = a.weak ? b.dtype : a.dtype;
  strong = weak.is_unbounded ? accumulator_for(strong) : strong;
  if (kind_of(weak.dtype) <= kind_of(strong) || (is_integer(weak.dtype) && is_integer(strong))) {
    return {strong, false};
  }
  return {is_float(strong) ? promote(strong, DType::Complex64) : weak.dtype, false};
}

DType accumulator_for(DType dtype) {
  if (is_inexact(dtype)) {
    return is_half(dtype) ? DType::Float32 : dtype;
  }
  return dtype == DType::UInt64 ? dtype : DType::Int64;
}

Op logical_form(Op op) {
  if (op == Op::Add || op == Op::Max) {
    return Op::Or;
  }
  return op == Op::Multiply || op == Op::Min ? Op::And : op;
}

Expr infer_types(const Program& program, const Expr& body, std::optional<DType> dtype,
                 Checked& checked) {
  return TypeChecker(program, dtype, checked).run(body);
}

}  // namespace fibril::lang
