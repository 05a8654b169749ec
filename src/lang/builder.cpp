#include "fibril/builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "lang/lexer.hpp"
#include "lang/parser.hpp"
#include "lang/program.hpp"

namespace fibril::builder {

/// An expression has two texts, since in a subscript every bare name is an index.
struct Expression::Spelling {
  std::string value;
  std::string subscript;
  Precedence precedence = Precedence::Call;
  /// False if it holds a reduction that a subscript would take for an element-wise function.
  bool may_subscript = true;
};

namespace {

using Spelling = Expression::Spelling;

bool is_name(std::string_view text) {
  return !text.empty() && lang::word_length(text) == text.size() &&
         (text[0] < '0' || text[0] > '9');
}

std::string checked_name(std::string_view name) {
  if (!is_name(name) || lang::is_builtin(name)) {
    fail(ErrorKind::Value, "{:?} {}; a builder's fresh makes a name from any text", name,
         is_name(name) ? "is the name of a function or a literal"
                       : "is not a name, which has letters, digits and _, and no digit first");
  }
  return std::string(name);
}

Spelling spell_real(double real) {
  std::string text = Scalar(real).to_string();
  text += text.find_first_not_of("-0123456789") == std::string::npos ? ".0" : "";
  const char* quotient = std::isnan(real) ? "(0 / 0.0)" : real > 0 ? "(1 / 0.0)" : "(-1 / 0.0)";
  return {text, std::isfinite(real) ? text : quotient};
}

Spelling spell_number(const Scalar& number) {
  if (number.dtype() == DType::Bool) {
    return {number.to_string(), number.is_zero() ? "bool(0)" : "bool(1)"};
  }
  if (is_float(number.dtype())) {
    return spell_real(number.as_real());
  }
  if (is_complex(number.dtype())) {
    if (!std::isfinite(number.as_real()) || !std::isfinite(number.as_complex().imag())) {
      fail(ErrorKind::Value, "no literal has the value {}; pass it as a scalar operand",
           number.to_string());
    }
    const std::string text = number.cast(DType::Complex128).to_string();
    return {text, text};
  }
  // The digits of the least integer would be read as a uint64.
  const bool is_least = number.identical(std::numeric_limits<std::int64_t>::min());
  const std::string text = is_least ? "(-9223372036854775807 - 1)" : number.to_string();
  return {text, text};
}

const std::string& as_subscript(const Expression& expression) {
  if (!expression.spelling().may_subscript) {
    fail(ErrorKind::Value,
         "in the subscript {}, a min or max over an index needs an extent, as from j.below(3)",
         expression.text());
  }
  return expression.spelling().subscript;
}

std::string spell_binding(const Binding& index) {
  return index.extent.empty() ? index.name : index.name + ":" + index.extent;
}

std::string spell_operator(const OpInfo& info, const List<Expression>& operands,
                           std::string Spelling::* text) {
  // Comparisons need parentheses beside & and |.
  const Precedence limit = is_comparison(info.op) ? Precedence::And : info.precedence;
  const auto spell = [&](const Expression& operand, bool chains) {
    const Spelling& own = operand.spelling();
    const bool is_loose = chains ? own.precedence < limit : own.precedence <= limit;
    return is_loose ? "(" + own.*text + ")" : own.*text;
  };
  const std::string last = spell(operands.back(), false);
  const bool chains = !is_comparison(info.op) && info.op != Op::Power;
  return info.arity == 1 ? std::string(info.spelling) + last
                         : fmt::format("{} {} {}", spell(operands[0], chains), info.spelling, last);
}

std::string spell_function(std::string_view name, const List<Expression>& operands,
                           std::string Spelling::* text) {
  const auto spell = [&](const Expression& operand) {
    // After min or max, a scalar's bare name might be taken for an index to reduce.
    const bool is_doubtful = (name == "min" || name == "max") && is_name(operand.text()) &&
                             !lang::is_builtin(operand.text());
    return is_doubtful ? operand.spelling().subscript : operand.spelling().*text;
  };
  return fmt::format("{}({})", name, join(operands, ", ", spell));
}

/// A reduction or a scan. Its body is a value even in a subscript.
Spelling spell_loop(std::string_view name, std::initializer_list<std::string_view> known,
                    std::string_view indices, const Expression& body) {
  if (std::ranges::count(known, name) == 0) {
    fail(ErrorKind::Value, "{:?} is not one of {}", name, join(known, ", "));
  }
  const std::string text = fmt::format("{}({}, {})", name, indices, body.text());
  return {text, text};
}

}  // namespace

Expression::Expression(Spelling spelling) {
  if (spelling.value.size() > lang::kMaxProgramBytes) {
    fail(ErrorKind::Value,
         "an expression may have {} bytes as text; define a statement for each part that is used "
         "more than once",
         lang::kMaxProgramBytes);
  }
  if (spelling.value.starts_with('-')) {
    spelling.precedence = std::min(spelling.precedence, Precedence::Unary);
  }
  spelling_ = std::make_shared<const Spelling>(std::move(spelling));
}

Expression::Expression(const Scalar& number) : Expression(spell_number(number)) {}

const std::string& Expression::text() const {
  return spelling_->value;
}

Index::Index(std::string_view name)
    : Expression(Spelling{fmt::format("index({})", name), checked_name(name)}) {}

const std::string& Index::name() const {
  return spelling().subscript;
}

Binding Index::below(const Expression& extent) const {
  return {name(), as_subscript(extent)};
}

Symbol::Symbol(std::string_view name) : name_(checked_name(name)) {}

Expression Symbol::size(int axis) const {
  const std::string text = fmt::format("size({},{})", name_, axis);
  return Expression(Spelling{text, text});
}

Expression Symbol::read(const List<Expression>& subscripts) const {
  const std::string text = name_ + "(" + join(subscripts, ",", as_subscript) + ")";
  return Expression(Spelling{subscripts.empty() ? name_ : text, text});
}

Expression call(std::string_view function, const List<Expression>& operands) {
  const auto info = std::ranges::find_if(all_ops(), [&](const OpInfo& own) {
    return own.precedence != Precedence::Call && own.spelling == function &&
           own.arity == std::ssize(operands);
  });
  const bool is_operator = info != all_ops().end();
  if (!is_operator && (!is_name(function) || !lang::is_function(function))) {
    fail(ErrorKind::Value, "{:?} is neither a function nor an operator on {} operand{}", function,
         operands.size(), operands.size() == 1 ? "" : "s");
  }
  const auto spell = [&](std::string Spelling::* text) {
    return is_operator ? spell_operator(*info, operands, text)
                       : spell_function(function, operands, text);
  };
  const auto may_subscript = [](const Expression& own) { return own.spelling().may_subscript; };
  return Expression(Spelling{spell(&Spelling::value), spell(&Spelling::subscript),
                             is_operator ? info->precedence : Precedence::Call,
                             std::ranges::all_of(operands, may_subscript)});
}

Expression reduce(std::string_view reduction, const List<Binding>& indices,
                  const Expression& body) {
  Spelling spelling =
      spell_loop(reduction, {"sum", "prod", "min", "max", "any", "all", "mean", "argmin", "argmax"},
                 join(indices, ", ", spell_binding), body);
  if (indices.empty()) {
    return body;
  }
  spelling.may_subscript = !indices[0].extent.empty() || (reduction != "min" && reduction != "max");
  return Expression(std::move(spelling));
}

Expression scan(std::string_view scan, const Index& along, const Expression& body) {
  return Expression(
      spell_loop(scan, {"cumsum", "cumprod", "cummin", "cummax"}, along.name(), body));
}

Binding onto(const Expression& subscript, const std::optional<Expression>& extent) {
  return {as_subscript(subscript), extent ? as_subscript(*extent) : ""};
}

Expression topk(const Index& along, const Expression& count, const Expression& body) {
  return Expression(spell_loop("topk", {"topk"}, along.name() + ", " + as_subscript(count), body));
}

Expression argtopk(const Binding& over, const Index& rank, const Expression& body) {
  return Expression(
      spell_loop("argtopk", {"argtopk"}, spell_binding(over) + ", " + rank.name(), body));
}

Symbol Builder::define(std::string_view name, const List<Binding>& indices, const Expression& body,
                       std::string_view combine) {
  if (combine != "sum" && combine != "max" && combine != "min") {
    fail(ErrorKind::Value, "{:?} is not one of sum, max, min", combine);
  }
  Symbol symbol(name);
  taken_.emplace(name, 1);
  const std::string left = indices.empty() ? "" : "(" + join(indices, ",", spell_binding) + ")";
  program_ +=
      fmt::format("{}{} {}= {}\n", name, left, combine == "sum" ? "" : combine, body.text());
  return symbol;
}

std::string Builder::fresh(std::string_view wish) {
  std::string stem;
  while (!wish.empty()) {
    const std::size_t length = lang::word_length(wish);
    stem += length > 0 ? wish.substr(0, length) : "_";
    wish.remove_prefix(std::max<std::size_t>(length, 1));
  }
  stem.insert(0, is_name(stem) ? "" : "_");
  std::string name = stem;
  while (!taken_.emplace(name, 1).second || lang::is_builtin(name)) {
    name = stem + std::to_string(++taken_[stem]);
  }
  return name;
}

}  // namespace fibril::builder
