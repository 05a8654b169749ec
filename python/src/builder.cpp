// The classes and functions of `fibril.builder`.

#include "options.hpp"

namespace fibril::python {
namespace {

using builder::Binding;
using builder::Builder;
using builder::Expression;
using builder::Index;
using builder::List;
using builder::Symbol;

[[noreturn]] void refuse_part(std::string_view expected, nb::handle object) {
  throw Error(ErrorKind::Type,
              "expected " + std::string(expected) + ", and got " + nb::inst_name(object).c_str());
}

Expression to_expression(nb::handle object) {
  if (nb::isinstance<Expression>(object)) {
    return nb::cast<Expression>(object);
  }
  const bool is_plain = PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr());
  if (!is_plain && !PyComplex_Check(object.ptr()) &&
      !nb::isinstance(object, nb::module_::import_("numpy").attr("generic"))) {
    refuse_part("a number or an Expression, such as the read x(i) or s() of a Symbol", object);
  }
  return to_scalar(object);
}

List<Expression> to_expressions(const nb::args& objects) {
  List<Expression> list;
  for (const nb::handle object : objects) {
    list.push_back(to_expression(object));
  }
  return list;
}

/// One index, or a list of them.
List<Binding> to_bindings(nb::handle object) {
  if (nb::isinstance<Index>(object)) {
    return nb::cast<Index>(object);
  }
  if (nb::isinstance<Binding>(object)) {
    return nb::cast<Binding>(object);
  }
  if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr())) {
    refuse_part("an Index, its below(extent), or a list of those", object);
  }
  List<Binding> list;
  for (const nb::handle item : object) {
    list = {list, to_bindings(item)};
  }
  return list;
}

void bind_operators(nb::class_<Expression>& type) {
  using Row = std::pair<std::string, const char*>;
  const auto bind = [&](const std::string& name, const char* spelling, bool is_reflected) {
    type.def(("__" + name + "__").c_str(), [=](const Expression& self, nb::handle object) {
      const Expression other = to_expression(object);
      return builder::call(spelling, {is_reflected ? other : self, is_reflected ? self : other});
    });
  };
  for (const auto& [name, spelling] : {Row{"add", "+"},
                                       {"sub", "-"},
                                       {"mul", "*"},
                                       {"truediv", "/"},
                                       {"floordiv", "//"},
                                       {"mod", "%"},
                                       {"pow", "**"},
                                       {"and", "&"},
                                       {"or", "|"},
                                       {"xor", "xor"},
                                       {"lshift", "<<"},
                                       {"rshift", ">>"}}) {
    bind(name, spelling, false);
    bind("r" + name, spelling, true);
  }
  for (const auto& [name, spelling] :
       {Row{"eq", "=="}, {"ne", "!="}, {"lt", "<"}, {"le", "<="}, {"gt", ">"}, {"ge", ">="}}) {
    bind(name, spelling, false);
  }
  type.def("__neg__", [](const Expression& self) { return -self; })
      .def("__invert__", [](const Expression& self) { return ~self; })
      .def("__abs__", [](const Expression& self) { return builder::call("abs", self); })
      .def("__bool__", [](const Expression& self) -> bool {
        throw Error(ErrorKind::Type, self.text() +
                                         " has no truth until it runs; use & and |, or "
                                         "call('where', ...), 'min' or 'max'");
      });
  type.attr("__array_ufunc__") = nb::none();  // So NumPy on the left leaves the operator to it.
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<Expression> expression(module, "Expression", "A formula. It has Python's operators.");
  bind_operators(expression.def("__repr__", &Expression::text));
  const nb::class_<Binding> binding(module, "Binding", "An index with a stated extent.");
  nb::class_<Index, Expression>(module, "Index", "A subscript, and a value. Made from its name.")
      .def("__init__", [](Index* self, nb::handle name) { new (self) Index(view_of(name)); })
      .def_prop_ro("name", &Index::name)
      .def(
          "below", [](const Index& self, nb::handle end) { return self.below(to_expression(end)); },
          "It with a stated extent, for the left of a statement or for a reduction.");
  nb::class_<Symbol>(module, "Symbol", "A tensor's name. Call it with subscripts to read it.")
      .def("__init__", [](Symbol* self, nb::handle name) { new (self) Symbol(view_of(name)); })
      .def_prop_ro("name", &Symbol::name)
      .def("size", &Symbol::size, "The size of an axis.")
      .def("__call__",
           [](const Symbol& self, const nb::args& all) { return self.read(to_expressions(all)); });
  nb::class_<Builder>(module, "Builder", "Collects the statements of a program.")
      .def(nb::init())
      .def(
          "define",
          [](Builder& self, nb::handle name, nb::handle indices, nb::handle body,
             nb::handle combine) {
            return self.define(view_of(name), to_bindings(indices), to_expression(body),
                               view_of(combine));
          },
          "name"_a.none(), "indices"_a.none(), "body"_a.none(), "combine"_a = "sum",
          "Add the statement `name(indices) = body`, and return its `Symbol`.")
      .def(
          "fresh", [](Builder& self, nb::handle wish) { return self.fresh(view_of(wish)); },
          "A name near to any text, which this builder has not given or defined before.")
      .def_prop_ro("program", &Builder::program, "The statements so far, for `compute` and all.");
  module.def(
      "call",
      [](nb::handle function, const nb::args& operands) {
        return builder::call(view_of(function), to_expressions(operands));
      },
      "An element-wise function, cast or operator, by its spelling, of the other arguments.");
  module.def(
      "reduce",
      [](nb::handle name, nb::handle indices, nb::handle body) {
        return builder::reduce(view_of(name), to_bindings(indices), to_expression(body));
      },
      "`reduce('sum', indices, body)`, and so with prod, min, max, any, all, mean, argmin and "
      "argmax.");
  module.def(
      "onto",
      [](nb::handle subscript, nb::handle extent) {
        return builder::onto(to_expression(subscript), unless_none(extent, to_expression));
      },
      "subscript"_a.none(), "extent"_a = nb::none(),
      "A subscript for the left of a statement, which scatters.");
  module.def(
      "topk",
      [](const Index& along, nb::handle count, nb::handle body) {
        return builder::topk(along, to_expression(count), to_expression(body));
      },
      "`topk(index, count, body)`: the greatest values along the index, and 0 elsewhere.");
  module.def(
      "argtopk",
      [](const Index& over, const Index& rank, nb::handle body) {
        return builder::argtopk(over, rank, to_expression(body));
      },
      "`argtopk(index, rank, body)`: the coordinate of the value of that rank.");
  module.def(
      "scan",
      [](nb::handle name, const Index& along, nb::handle body) {
        return builder::scan(view_of(name), along, to_expression(body));
      },
      "`scan('cumsum', index, body)`, and so with cumprod, cummin and cummax.");
}

}  // namespace fibril::python
