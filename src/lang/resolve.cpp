// Gives each name in the syntax its meaning: an index, a tensor, a function or a literal.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "lang/implicit_sums.hpp"
#include "lang/parser.hpp"
#include "lang/print.hpp"
#include "lang/program.hpp"
#include "lang/recurrence.hpp"

namespace fibril::lang {
namespace {

using Form = Syntax::Form;

constexpr std::size_t kMaxTensors = 32768;
constexpr std::array kReductions{Op::Add, Op::Multiply, Op::Min, Op::Max, Op::Or, Op::And};
constexpr std::array<std::string_view, 4> kSpecialForms{"index", "size", "relu", "clamp"};
constexpr std::array kScans{Op::Add, Op::Multiply, Op::Min, Op::Max};

std::optional<Op> find_reduction(std::string_view name) {
  const auto* found = std::ranges::find(kReductions, name, reduction_name);
  return found == kReductions.end() ? std::nullopt : std::optional(*found);
}

std::optional<Op> find_scan(std::string_view name) {
  const auto* found = std::ranges::find(kScans, name, scan_name);
  return found == kScans.end() ? std::nullopt : std::optional(*found);
}

std::optional<Op> find_function(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpInfo::spelling);
  return found == all_ops().end() ? std::nullopt : std::optional(found->op);
}

std::optional<DType> find_cast(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  return found == kDTypes.end() ? std::nullopt : std::optional(found->dtype);
}

std::optional<Scalar> find_literal(std::string_view name) {
  if (name == "inf" || name == "nan") {
    using Limits = std::numeric_limits<double>;
    return name == "inf" ? Limits::infinity() : Limits::quiet_NaN();
  }
  if (name == "true" || name == "false") {
    return name == "true";
  }
  return std::nullopt;
}

bool is_function(std::string_view name) {
  return find_reduction(name) || find_scan(name) || find_function(name) || find_cast(name) ||
         std::ranges::count(kSpecialForms, name) > 0;
}

Expr weak_literal(const Scalar& value, Place place) {
  return make({.dtype = value.dtype(), .weak = true, .value = value, .place = place});
}

class Resolver {
 public:
  Resolver(std::string_view text, std::span<const std::string_view> operands)
      : operands_(operands.begin(), operands.end()) {
    program_.text = text;
  }

  Program run() {
    for (const Assignment& assignment : parse(program_.text)) {
      resolve_statement(assignment);
    }
    return std::move(program_);
  }

 private:
  /// Where an expression stands. In a subscript a bare name is an index.
  enum class Context : std::uint8_t { Value, Subscript };

  template <class... Arguments>
  [[noreturn]] void refuse(const Syntax& at, fmt::format_string<Arguments...> format,
                           const Arguments&... arguments) const {
    refuse_at(program_.text, {at.place}, fmt::vformat(format, fmt::make_format_args(arguments...)));
  }

  void resolve_statement(const Assignment& assignment) {
    const Syntax& left = assignment.left;
    named_.clear();
    bound_.clear();
    defining_ = &left;
    recurring_ = -1;
    first_index_ = program_.indices.size();
    if (const int known = find_tensor(left.name); known >= 0) {
      refuse_at(program_.text, {program_.tensors[known].place, left.place},
                fmt::format("{} is already {}; give this result a new name", left.name,
                            program_.tensors[known].statement < 0 ? "an input" : "defined"));
    }
    Statement statement;
    for (const Syntax& index : left.operands) {
      statement.indices.push_back(bind_index(index));
    }
    const Expr body = resolve(assignment.right, Context::Value);
    refuse_scalars_as_indices(body->free - IndexSet(statement.indices));
    if (statement.indices.empty()) {
      scalars_.insert(left.name);
    }
    statement.body = place_implicit_sums(body, IndexSet(statement.indices), program_);
    if (recurring_ >= 0) {
      if (const Expr nonlinear = find_nonlinear(statement.body)) {
        refuse_at(
            program_.text, {nonlinear->place},
            fmt::format("this recurrence is not linear: the last value of {} may only be added, "
                        "subtracted, and multiplied or divided by what does not depend on it",
                        left.name));
      }
      statement.body = make({.kind = Kind::Recurrence,
                             .id = recurring_,
                             .operands = {statement.body},
                             .place = left.place});
    }
    statement.tensor = add_tensor(left, static_cast<int>(program_.statements.size()));
    program_.statements.push_back(std::move(statement));
  }

  /// Whoever writes x(i+n) beside a scalar n does not mean a sum over n.
  void refuse_scalars_as_indices(const IndexSet& summed) const {
    for (const int number : summed.items()) {
      if (const Index& index = program_.indices[number]; scalars_.contains(index.name)) {
        refuse_at(program_.text, {index.place},
                  fmt::format("{0} is a scalar, but in a subscript a bare name is an index; for "
                              "its value, write {0}()",
                              index.name));
      }
    }
  }

  [[nodiscard]] int find_tensor(std::string_view name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? -1 : found->second;
  }

  [[nodiscard]] bool is_tensor(std::string_view name) const {
    return find_tensor(name) >= 0 || operands_.contains(name);
  }

  int add_tensor(const Syntax& name, int statement) {
    if (program_.tensors.size() == kMaxTensors) {
      refuse(name, "a program may have {} tensors", kMaxTensors);
    }
    program_.tensors.push_back({std::string(name.name), name.place, statement});
    return tensors_[name.name] = static_cast<int>(program_.tensors.size()) - 1;
  }

  [[noreturn]] void refuse_self_reference(const Syntax& name) const {
    refuse(name,
           "{0} is read in its own definition. A recurrence may read it only one step back along "
           "one index, as in h(t,d) = a(t,d) * h(t-1,d) + b(t,d); to update {0}, give the result a "
           "new name",
           name.name);
  }

  /// A read of the statement's own result: its own subscripts, with one of them less 1.
  Expr resolve_previous(const Syntax& read) {
    const std::vector<Syntax>& own = defining_->operands;
    std::vector<int> stepping;
    bool is_shaped = read.operands.size() == own.size();
    for (std::size_t mode = 0; is_shaped && mode < own.size(); ++mode) {
      const Syntax& subscript = read.operands[mode];
      const bool steps = subscript.form == Form::Operator && subscript.op == Op::Subtract &&
                         subscript.operands[1].form == Form::Number &&
                         subscript.operands[1].value.identical(std::int64_t{1});
      const Syntax& index = steps ? subscript.operands[0] : subscript;
      is_shaped = index.form == Form::Name && index.name == own[mode].name;
      if (steps && is_shaped) {
        stepping.push_back(bound_.at(index.name));
      }
    }
    if (!is_shaped || stepping.size() != 1 || (recurring_ >= 0 && recurring_ != stepping[0])) {
      refuse_self_reference(read);
    }
    recurring_ = stepping[0];
    return make({.kind = Kind::Previous, .id = recurring_, .place = read.place});
  }

  int use_tensor(const Syntax& name) {
    if (name.name == defining_->name) {
      refuse_self_reference(name);
    }
    const int known = find_tensor(name.name);
    return known >= 0 ? known : program_.inputs.emplace_back(add_tensor(name, -1));
  }

  int add_index(const Syntax& at, Index index) {
    if (program_.indices.size() == kMaxIndices) {
      refuse(at, "a program may have {} indices, counted statement by statement", kMaxIndices);
    }
    if (program_.indices.size() - first_index_ == kMaxStatementIndices) {
      refuse(at, "a statement may have {} indices", kMaxStatementIndices);
    }
    index.place = at.place;
    index.statement = static_cast<int>(program_.statements.size());
    program_.indices.push_back(std::move(index));
    return static_cast<int>(program_.indices.size()) - 1;
  }

  /// One name is one index throughout a statement, unless a binding gives it its own extent.
  int use_index(const Syntax& name) {
    if (const auto found = bound_.find(name.name); found != bound_.end()) {
      return found->second;
    }
    if (!named_.contains(name.name)) {
      named_[name.name] = add_index(name, {std::string(name.name)});
    }
    return named_[name.name];
  }

  int bind_index(const Syntax& syntax) {
    if (syntax.form != Form::Name && syntax.form != Form::Bounded) {
      refuse(syntax, "expected an index, such as i or i:10");
    }
    if (bound_.contains(syntax.name)) {
      refuse(syntax, "index {} is already bound here; use another name", syntax.name);
    }
    const int index = syntax.form == Form::Name
                          ? use_index(syntax)
                          : add_index(syntax, {.name = std::string(syntax.name),
                                               .extent = resolve_extent(syntax)});
    return bound_[syntax.name] = index;
  }

  Expr resolve_extent(const Syntax& bounded) {
    Expr extent = resolve(bounded.operands[0], Context::Subscript);
    visit(extent, [&](const Expr& node) {
      const bool is_cast = is_call(node, Op::Cast);
      if (node->kind == Kind::Access || node->kind == Kind::Index || node->kind == Kind::Previous ||
          node->scans || is_cast) {
        refuse(bounded.operands[0],
               "an extent is made of integers and size(T, axis); for one "
               "that varies, use the extents option");
      }
    });
    return extent;
  }

  std::vector<Expr> resolve_operands(const Syntax& syntax, Context context) {
    std::vector<Expr> operands;
    operands.reserve(syntax.operands.size());
    for (const Syntax& operand : syntax.operands) {
      operands.push_back(resolve(operand, context));
    }
    return operands;
  }

  Expr resolve(const Syntax& syntax, Context context) {
    switch (syntax.form) {
      case Form::Number: return weak_literal(syntax.value, syntax.place);
      case Form::Name: return resolve_name(syntax, context);
      case Form::Operator:
        return make_call(syntax.op, DType::Int64, resolve_operands(syntax, context), syntax.place);
      case Form::Call:
        return is_function(syntax.name) && !is_tensor(syntax.name)
                   ? resolve_function(syntax, context)
                   : resolve_access(syntax);
      default: refuse(syntax, "an extent goes on the left, or on the index of a reduction");
    }
  }

  Expr resolve_name(const Syntax& name, Context context) {
    if (context == Context::Subscript) {
      return make({.kind = Kind::Index, .weak = true, .id = use_index(name), .place = name.place});
    }
    if (!is_tensor(name.name)) {
      if (const std::optional<Scalar> value = find_literal(name.name)) {
        return weak_literal(*value, name.place);
      }
      if (bound_.contains(name.name) || named_.contains(name.name)) {
        refuse(name, "{0} is an index; for its value, write index({0})", name.name);
      }
    }
    return resolve_access(name);
  }

  Expr resolve_access(const Syntax& syntax) {
    if (syntax.name == defining_->name) {
      return resolve_previous(syntax);
    }
    const int tensor = use_tensor(syntax);
    if (syntax.operands.empty()) {
      scalars_.insert(syntax.name);
    }
    return make({.kind = Kind::Access,
                 .id = tensor,
                 .operands = resolve_operands(syntax, Context::Subscript),
                 .place = syntax.place});
  }

  void require_arguments(const Syntax& call, std::size_t count) const {
    if (call.operands.size() != count) {
      refuse(call, "{} takes {} argument{}, not {}", call.name, count, count == 1 ? "" : "s",
             call.operands.size());
    }
  }

  static bool subscripts_with(const Syntax& syntax, std::string_view name, bool in_subscript) {
    const bool opens =
        syntax.form == Form::Call && (!is_function(syntax.name) || syntax.name == "index");
    return (in_subscript && syntax.form == Form::Name && syntax.name == name) ||
           std::ranges::any_of(syntax.operands, [&](const Syntax& operand) {
             return subscripts_with(operand, name, in_subscript || opens);
           });
  }

  /// `min` and `max` reduce when their first argument is an index. In a subscript every bare name
  /// is one, so there it needs an extent.
  [[nodiscard]] bool starts_with_index(const Syntax& call, Context context) const {
    if (call.operands.size() < 2) {
      return false;
    }
    const Syntax& first = call.operands.front();
    return first.form == Form::Bounded ||
           (context == Context::Value && first.form == Form::Name && !bound_.contains(first.name) &&
            subscripts_with(call.operands.back(), first.name, false));
  }

  Expr resolve_function(const Syntax& call, Context context) {
    const std::optional<Op> function = find_function(call.name);
    const std::optional<Op> reduction = find_reduction(call.name);
    if (reduction && (!function || starts_with_index(call, context))) {
      return resolve_reduction(call, *reduction);
    }
    if (function) {
      require_arguments(call, info_of(*function).arity);
      return make_call(*function, DType::Int64, resolve_operands(call, context), call.place);
    }
    if (const std::optional<Op> scan = find_scan(call.name)) {
      return resolve_scan(call, *scan);
    }
    if (const std::optional<DType> dtype = find_cast(call.name)) {
      require_arguments(call, 1);
      return make_call(Op::Cast, *dtype, resolve_operands(call, context), call.place);
    }
    return resolve_special_form(call, context);
  }

  Expr resolve_reduction(const Syntax& call, Op op) {
    if (call.operands.size() < 2) {
      refuse(call, "{0} takes an index and a body, as in {0}(j, A(i,j))", call.name);
    }
    const std::map<std::string_view, int> outer = bound_;
    Node node{.kind = Kind::Reduce, .op = op, .place = call.place};
    for (const Syntax& index : std::span(call.operands).first(call.operands.size() - 1)) {
      node.indices.push_back(bind_index(index));
    }
    node.operands = {resolve(call.operands.back(), Context::Value)};
    bound_ = outer;
    return make(std::move(node));
  }

  Expr resolve_scan(const Syntax& call, Op op) {
    if (call.operands.size() != 2 || call.operands[0].form != Form::Name) {
      refuse(call, "{0} takes an index and a body, as in {0}(t, x(t))", call.name);
    }
    const auto index = bound_.find(call.operands[0].name);
    if (index == bound_.end()) {
      refuse(call.operands[0],
             "{} has a value for each {}, so that index must be on the left or in a reduction",
             call.name, call.operands[0].name);
    }
    const int along = index->second;
    return make({.kind = Kind::Scan,
                 .op = op,
                 .id = along,
                 .operands = {resolve(call.operands[1], Context::Value)},
                 .place = call.place});
  }

  Expr resolve_special_form(const Syntax& call, Context context) {
    const auto apply = [&](Op op, const Expr& a, const Expr& b) {
      return make_call(op, DType::Int64, {a, b}, call.place);
    };

    if (call.name == "size") {
      return resolve_size(call);
    }
    if (call.name == "clamp") {
      require_arguments(call, 3);
      const std::vector<Expr> operands = resolve_operands(call, context);
      return apply(Op::Min, apply(Op::Max, operands[0], operands[1]), operands[2]);
    }
    require_arguments(call, 1);
    if (call.name == "relu") {
      return apply(Op::Max, resolve(call.operands[0], context), weak_literal(0L, call.place));
    }
    if (call.operands[0].form != Form::Name) {
      refuse(call.operands[0], "index takes the name of an index, as in index(i)");
    }
    return resolve_name(call.operands[0], Context::Subscript);
  }

  Expr resolve_size(const Syntax& call) {
    require_arguments(call, 2);
    const Syntax& tensor = call.operands[0];
    const Syntax& axis = call.operands[1];
    if (tensor.form != Form::Name || axis.form != Form::Number || !is_integer(axis.value.dtype()) ||
        !axis.value.fits(DType::Int8)) {
      refuse(call, "size takes a tensor's name and an axis, as in size(A, 0)");
    }
    const auto number = static_cast<int>(axis.value.as_integer());
    return make_extent(add_index(call, {.name = fmt::format("size({},{})", tensor.name, number),
                                        .sized_tensor = use_tensor(tensor),
                                        .sized_axis = number}));
  }

  std::set<std::string_view> operands_;
  std::map<std::string_view, int> tensors_;
  std::size_t first_index_ = 0;  // of the statement
  Program program_;
  const Syntax* defining_ = nullptr;
  int recurring_ = -1;  // the index along which the statement reads itself
  std::set<std::string_view> scalars_;
  std::map<std::string_view, int> named_;  // this statement's indices
  std::map<std::string_view, int> bound_;  // those of the left side and the enclosing reductions
};

}  // namespace

Program read_program(std::string_view text, std::span<const std::string_view> operands) {
  return Resolver(text, operands).run();
}

bool is_builtin(std::string_view name) {
  return is_function(name) || find_literal(name);
}

std::string print(const Expr& expr, const Program& program) {
  const auto tensor = [&](int id) { return program.tensors[id].name; };
  const auto index = [&](int id) { return program.indices[id].name; };
  return print(expr, Names{tensor, index, index});
}

}  // namespace fibril::lang
