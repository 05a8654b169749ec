// Makes programs from values, for code that would otherwise paste text together.
//
//   const Index i("i"), j("j");
//   const Symbol A("A"), x("x");
//   Builder builder;
//   builder.define("y", i, call("tanh", {sum(j, A(i, j) * x(j))}));
//   const Tensor y = compute(builder.program(), {{"A", matrix}, {"x", vector}});

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "fibril/scalar.hpp"

namespace fibril::builder {

/// Items in braces, of which any may itself be a list: `{n, channels, 0}`.
template <class Item>
class List : public std::vector<Item> {
 public:
  template <class... Parts>
    requires((std::ranges::range<Parts> || std::is_convertible_v<Parts, Item>) && ...)
  List(const Parts&... parts) {
    (add(parts), ...);
  }

 private:
  template <class Part>
  void add(const Part& part) {
    if constexpr (std::ranges::range<Part>) {
      this->insert(this->end(), part.begin(), part.end());
    } else {
      this->push_back(part);
    }
  }
};

/// An immutable formula. It belongs to no builder, and is checked when its program is compiled.
class FIBRIL_API Expression {
 public:
  /// A number is weak, like a literal, whatever its own type.
  Expression(const Scalar& number);
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expression(Number number) : Expression(Scalar(number)) {}

  /// In the language.
  [[nodiscard]] const std::string& text() const;

  struct Spelling;
  explicit Expression(Spelling spelling);
  [[nodiscard]] const Spelling& spelling() const { return *spelling_; }

 private:
  std::shared_ptr<const Spelling> spelling_;
};

/// An index where it is introduced: on the left of a statement, or in a reduction. On the left it
/// may be any subscript.
struct Binding {
  std::string name;
  std::string extent;  ///< in the language; empty if the reads give it
};

/// Serves as a subscript and as a value. Indices of one name are the same.
class FIBRIL_API Index : public Expression {
 public:
  /// Refuses what is not a name, or is that of a function or a literal.
  explicit Index(std::string_view name);

  [[nodiscard]] const std::string& name() const;

  /// With a stated extent, made of integers, `Symbol::size` and scalar operands.
  [[nodiscard]] Binding below(const Expression& extent) const;
  operator Binding() const { return {name(), ""}; }
};

/// The name of an input or of a statement's result.
class FIBRIL_API Symbol {
 public:
  /// Refuses the names that `Index` does.
  explicit Symbol(std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Expression size(int axis) const;

  /// One entry. A scalar is read with no subscripts.
  [[nodiscard]] Expression read(const List<Expression>& subscripts) const;
  template <class... Subscripts>
  Expression operator()(const Subscripts&... subscripts) const {
    return read({subscripts...});
  }

 private:
  std::string name_;
};

/// Any element-wise function, cast or operator, by its spelling: "exp", "where", "int8" or "//".
FIBRIL_API Expression call(std::string_view function, const List<Expression>& operands);

/// A subscript on the left, which scatters. One that is computed from values needs an `extent`.
FIBRIL_API Binding onto(const Expression& subscript, const std::optional<Expression>& extent = {});

/// `reduction` is sum, prod, min, max, any, all, mean, argmin or argmax. With no indices, this is
/// `body` itself.
FIBRIL_API Expression reduce(std::string_view reduction, const List<Binding>& indices,
                             const Expression& body);

/// `scan` is cumsum, cumprod, cummin or cummax.
FIBRIL_API Expression scan(std::string_view scan, const Index& along, const Expression& body);

/// The `count` greatest values of `body` along an index, and 0 elsewhere.
FIBRIL_API Expression topk(const Index& along, const Expression& count, const Expression& body);

/// The coordinate of the `rank`th greatest value of `body` over an index.
FIBRIL_API Expression argtopk(const Binding& over, const Index& rank, const Expression& body);

inline Expression sum(const List<Binding>& indices, const Expression& body) {
  return reduce("sum", indices, body);
}
inline Expression cast(DType dtype, const Expression& value) {
  return call(name_of(dtype), value);
}

// Each means what it does in the language, so `/` on integers gives a float.
#define FIBRIL_OPERATOR(op)                                                 \
  inline Expression operator op(const Expression& a, const Expression& b) { \
    return call(#op, {a, b});                                               \
  }
FIBRIL_OPERATOR(+)
FIBRIL_OPERATOR(-)
FIBRIL_OPERATOR(*)
FIBRIL_OPERATOR(/)
FIBRIL_OPERATOR(%)
FIBRIL_OPERATOR(&)
FIBRIL_OPERATOR(|)
FIBRIL_OPERATOR(<<)
FIBRIL_OPERATOR(>>)
FIBRIL_OPERATOR(==)
FIBRIL_OPERATOR(!=)
FIBRIL_OPERATOR(<)
FIBRIL_OPERATOR(<=)
FIBRIL_OPERATOR(>)
FIBRIL_OPERATOR(>=)
#undef FIBRIL_OPERATOR

inline Expression operator-(const Expression& a) {
  return call("-", a);
}
inline Expression operator~(const Expression& a) {
  return call("~", a);
}

/// Collects statements.
class FIBRIL_API Builder {
 public:
  /// Adds `name(indices) = body`. A body that reads `Symbol(name)` is a recurrence. Terms that
  /// a scatter brings together are combined by `combine`: sum, max or min.
  Symbol define(std::string_view name, const List<Binding>& indices, const Expression& body,
                std::string_view combine = "sum");

  /// A name near to `wish`, which may be any text. It is none that this builder has given or
  /// defined before.
  std::string fresh(std::string_view wish);

  /// The statements so far, a line each, as every function that takes a program wants them.
  [[nodiscard]] const std::string& program() const { return program_; }

 private:
  std::string program_;
  std::map<std::string, int, std::less<>> taken_;  // by name: the last number tried after it
};

/// The program of the one statement `name(indices) = body`.
inline std::string statement(std::string_view name, const List<Binding>& indices,
                             const Expression& body) {
  Builder builder;
  builder.define(name, indices, body);
  return builder.program();
}

}  // namespace fibril::builder
