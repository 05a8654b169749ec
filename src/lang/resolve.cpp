// Gives each name in the syntax its meaning: an index, a tensor, a function or a literal.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "lang/extents.hpp"
#include "lang/formula.hpp"
#include "lang/implicit_sums.hpp"
#include "lang/names.hpp"
#include "lang/parser.hpp"
#include "lang/print.hpp"
#include "lang/program.hpp"
#include "lang/recurrence.hpp"

namespace fibril::lang {
namespace {

using Form = Syntax::Form;

constexpr std::size_t kMaxTensors = 32768;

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
  using Numbers = std::map<std::string_view, int>;

  /// Where an expression stands. In a subscript a bare name is an index.
  enum class Context : std::uint8_t { Value, Subscript };

  /// The left side of a statement.
  struct Target {
    std::vector<int> indices;  ///< by mode
    Expr condition;            ///< of a scatter: whether a term lands on the entry
    std::vector<int> others;   ///< the indices that only a scatter's subscripts have
  };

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
    right_ = &assignment.right;
    recurring_ = -1;
    first_index_ = program_.indices.size();
    if (const int known = find_tensor(left.name); known >= 0) {
      refuse_at(program_.text, {program_.tensors[known].place, left.place},
                fmt::format("{} is already {}; give this result a new name", left.name,
                            program_.tensors[known].statement < 0 ? "an input" : "defined"));
    }
    const Target target = resolve_target(left);
    const IndexSet kept = IndexSet(target.indices) | IndexSet(target.others);
    const Expr body = resolve(assignment.right, Context::Value);
    refuse_scalars_as_indices(body->free - IndexSet(target.indices));
    if (target.indices.empty()) {
      scalars_.insert(left.name);
    }
    if (assignment.combines != Op::Add && !body->free.is_subset_of(kept)) {
      const Index& index = program_.indices[(body->free - kept).items()[0]];
      refuse_at(program_.text, {index.place},
                fmt::format("{0} is not on the left, and {1}= sums nothing; write {1}({0}, ...) or "
                            "sum({0}, ...) on the right",
                            index.name, reduction_name(assignment.combines)));
    }
    Statement statement{.indices = target.indices,
                        .body = place_implicit_sums(body, kept, program_)};
    if (target.condition) {
      if (recurring_ >= 0) {
        refuse_self_reference(left);
      }
      statement.body = make({.kind = Kind::Reduce,
                             .op = assignment.combines,
                             .operands = {statement.body, target.condition},
                             .indices = target.others,
                             .place = left.place});
    }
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

  /// The first use of a bare index is an index of the result. Any other subscript scatters.
  Target resolve_target(const Syntax& left) {
    Target target;
    for (const Syntax& subscript : left.operands) {
      const bool is_plain = is_index(subscript) && !bound_.contains(subscript.name);
      target.indices.push_back(is_plain ? bind_index(subscript) : -1);
    }
    for (std::size_t mode = 0; mode < left.operands.size(); ++mode) {
      if (target.indices[mode] < 0) {
        const Expr lands = resolve_scattered(left.operands[mode], mode, target.indices[mode]);
        target.condition =
            target.condition ? formula::call(Op::And, target.condition, lands) : lands;
      }
    }
    if (target.condition) {
      target.others = (target.condition->free - IndexSet(target.indices)).items();
      refuse_scalars_as_indices(IndexSet(target.others));
    }
    for (const int index : target.others) {
      bound_[std::ranges::find(named_, index, &Numbers::value_type::second)->first] = index;
    }
    return target;
  }

  /// Whether `syntax` lands on the coordinate `index`, which is made for it.
  Expr resolve_scattered(const Syntax& syntax, std::size_t mode, int& index) {
    const bool is_bounded = syntax.form == Form::Bounded;
    const Expr subscript =
        is_index(syntax) ? resolve_name(syntax, Context::Subscript)
                         : resolve(is_bounded ? syntax.operands[1] : syntax, Context::Subscript);
    if (!is_bounded && !is_affine(subscript)) {
      refuse(syntax,
             "a subscript that is computed from values needs the extent of its axis; write {}:n, "
             "where n is a number, a size such as size(X,0), or a scalar operand",
             print(subscript, program_, true));
    }
    index = add_index(syntax, {.name = fmt::format("at{}", mode),
                               .extent = is_bounded ? resolve_extent(syntax.operands[0]) : nullptr,
                               .reach = is_bounded ? nullptr : subscript});
    const Expr inside =
        make_call(Op::Inside, DType::Int64, {subscript, make_extent(index)}, syntax.place);
    return make_call(Op::Equal, DType::Int64, {inside, make_index(index)}, syntax.place);
  }

  static bool is_index(const Syntax& syntax) {
    return (syntax.form == Form::Name || syntax.form == Form::Bounded) && !syntax.name.empty();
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
    if (!is_index(syntax)) {
      refuse(syntax, "expected an index, such as i or i:10");
    }
    if (bound_.contains(syntax.name)) {
      refuse(syntax, "index {} is already bound here; use another name", syntax.name);
    }
    const int index = syntax.form == Form::Name
                          ? use_index(syntax)
                          : add_index(syntax, {.name = std::string(syntax.name),
                                               .extent = resolve_extent(syntax.operands[0])});
    return bound_[syntax.name] = index;
  }

  Expr resolve_extent(const Syntax& syntax) {
    const auto refuse_extent = [&] {
      refuse(syntax, "an extent is made of integers, size(T, axis) and scalar operands");
    };
    if (has_bare_index(syntax)) {
      refuse_extent();
    }
    Expr extent = resolve(syntax, Context::Value);
    visit(extent, [&](const Expr& node) {
      const bool is_scalar_input = node->kind == Kind::Access && node->operands.empty() &&
                                   program_.tensors[node->id].statement < 0;
      if (!is_scalar_input && node->kind != Kind::Literal && node->kind != Kind::Extent &&
          (node->kind != Kind::Call || node->op == Op::Cast)) {
        refuse_extent();
      }
    });
    return extent;
  }

  /// Whether `syntax` names an index outside any call.
  [[nodiscard]] bool has_bare_index(const Syntax& syntax) const {
    if (syntax.form == Form::Name) {
      return !is_tensor(syntax.name) &&
             (bound_.contains(syntax.name) || named_.contains(syntax.name) ||
              subscripts_with(*right_, syntax.name, false));
    }
    return syntax.form == Form::Operator &&
           std::ranges::any_of(syntax.operands,
                               [&](const Syntax& operand) { return has_bare_index(operand); });
  }

  [[nodiscard]] bool calls_function(const Syntax& call, Context context) const {
    if (!is_function(call.name) || is_tensor(call.name)) {
      return false;
    }
    // In a subscript, sign(i) would be a function of an index, which nobody writes.
    const bool looks_like_read =
        call.operands.empty() || has_bare_index(call.operands.back()) ||
        (context == Context::Subscript && call.operands.back().form == Form::Name) ||
        (call.operands.size() > 1 && find_function(call.name) && has_bare_index(call.operands[0]));
    return is_builtin(call.name) || !looks_like_read;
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
        return calls_function(syntax, context) ? resolve_function(syntax, context)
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

  [[nodiscard]] bool subscripts_with(const Syntax& syntax, std::string_view name,
                                     bool in_subscript) const {
    const bool opens =
        syntax.form == Form::Call &&
        (!is_function(syntax.name) || is_tensor(syntax.name) || syntax.name == "index");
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
    return is_selection(call.name) ? resolve_selection(call) : resolve_special_form(call, context);
  }

  Expr resolve_reduction(const Syntax& call, Op op) {
    if (call.operands.size() < 2) {
      refuse(call, "{0} takes an index and a body, as in {0}(j, A(i,j))", call.name);
    }
    const Numbers outer = bound_;
    Node node{.kind = Kind::Reduce, .op = op, .place = call.place};
    for (const Syntax& index : std::span(call.operands).first(call.operands.size() - 1)) {
      node.indices.push_back(bind_index(index));
    }
    node.operands = {resolve(call.operands.back(), Context::Value)};
    bound_ = outer;
    return make(std::move(node));
  }

  /// An index for each value of which `call` has a value.
  [[nodiscard]] int outer_index(const Syntax& call, const Syntax& name) const {
    const auto index = bound_.find(name.name);
    if (index == bound_.end()) {
      refuse(name,
             "{} has a value for each {}, so that index must be on the left or in a reduction",
             call.name, name.name);
    }
    return index->second;
  }

  Expr resolve_mean(const Syntax& call) {
    const Expr sum = resolve_reduction(call, Op::Add);
    Expr count = make_extent(sum->indices[0]);
    for (const int index : std::span(sum->indices).subspan(1)) {  // in floats, which do not wrap
      count = make_call(Op::Multiply, DType::Int64, {count, weak_literal(1.0, call.place)});
      count = make_call(Op::Multiply, DType::Int64, {count, make_extent(index)});
    }
    return make_call(Op::Divide, DType::Int64, {sum, count}, call.place);
  }

  Expr resolve_selection(const Syntax& call) {
    const bool is_top = call.name == "topk";
    const bool is_ranked = call.name == "argtopk";
    const std::vector<Syntax>& arguments = call.operands;
    if (arguments.size() != (is_top || is_ranked ? 3 : 2) ||
        (is_top && arguments[0].form != Form::Name) ||
        (is_ranked && arguments[1].form != Form::Name)) {
      refuse(call, "{} takes {}", call.name,
             is_top      ? "an index, a count and a body, as in T(i,j) = topk(j, 10, A(i,j))"
             : is_ranked ? "two indices and a body, as in N(i,r:10) = argtopk(j, r, A(i,j))"
                         : fmt::format("one index and a body, as in {}(j, A(i,j))", call.name));
    }
    Node node{.kind = Kind::Select,
              .op = call.name == "argmin" ? Op::Min : Op::Max,
              .operands = {nullptr},
              .place = call.place};
    const Numbers outer = bound_;
    if (is_top || is_ranked) {
      node.operands.push_back(make_index(outer_index(call, arguments[is_top ? 0 : 1])));
    }
    if (is_top) {
      node.operands.push_back(make_extent(
          add_index(arguments[1], {.name = "rank", .extent = resolve_extent(arguments[1])})));
    } else {
      node.indices = {bind_index(arguments[0])};
    }
    node.operands[0] = resolve(arguments.back(), Context::Value);
    bound_ = outer;
    if (is_ranked && node.operands[0]->free.contains(node.operands[1]->id)) {
      refuse(arguments[1], "{} counts the ranks, so what is ranked cannot depend on it",
             arguments[1].name);
    }
    return make(std::move(node));
  }

  Expr resolve_scan(const Syntax& call, Op op) {
    if (call.operands.size() != 2 || call.operands[0].form != Form::Name) {
      refuse(call, "{0} takes an index and a body, as in {0}(t, x(t))", call.name);
    }
    const int along = outer_index(call, call.operands[0]);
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
    if (call.name == "mean") {
      return resolve_mean(call);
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
  Numbers tensors_;
  std::size_t first_index_ = 0;  // of the statement
  Program program_;
  const Syntax* defining_ = nullptr;
  const Syntax* right_ = nullptr;
  int recurring_ = -1;  // the index along which the statement reads itself
  std::set<std::string_view> scalars_;
  Numbers named_;  // this statement's indices
  Numbers bound_;  // those of the left side and the enclosing reductions
};

}  // namespace

Program read_program(std::string_view text, std::span<const std::string_view> operands) {
  return Resolver(text, operands).run();
}

std::string print(const Expr& expr, const Program& program, bool is_subscript) {
  const auto tensor = [&](int id) { return program.tensors[id].name; };
  const auto index = [&](int id) { return program.indices[id].name; };
  const auto extent = [&](int id) {
    const Index& own = program.indices[id];
    return own.extent ? print(own.extent, program) : own.name;
  };
  return print(expr, Names{tensor, index, extent}, is_subscript);
}

}  // namespace fibril::lang
