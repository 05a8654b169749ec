// `Kernel`, `compile`, `compute`, `einsum` and `interpret`.

#include <algorithm>

#include "options.hpp"

namespace fibril::python {
namespace {

struct PythonKernel {
  Kernel kernel;
  bool returns_tuple = false;
  /// By input, for an operand of `compile` that a tensor made once would not follow: a matrix of
  /// SciPy's, to view anew in every call, or a function that gives the operand as it is now.
  std::vector<nb::object> sources;
};

/// The operands of one call, in the kernel's order. `held` keeps them.
std::vector<const Tensor*> arguments_of(const PythonKernel& self, const nb::dict& keywords,
                                        std::vector<Tensor>& held) {
  const std::vector<std::string>& inputs = self.kernel.inputs();
  std::vector<const Tensor*> tensors(inputs.size());
  held.reserve(inputs.size());
  const auto hold = [&](std::size_t input, nb::handle value) {
    tensors[input] = &held.emplace_back(to_operand(inputs[input], value).tensor);
  };
  for (const auto [name, value] : keywords) {
    if (const auto input = std::ranges::find(inputs, view_of(name)); input != inputs.end()) {
      hold(input - inputs.begin(), value);
    }
  }
  for (std::size_t input = 0; input < self.sources.size(); ++input) {
    const nb::object& source = self.sources[input];
    if (tensors[input] == nullptr && !source.is_none()) {
      hold(input, PyFunction_Check(source.ptr()) ? source() : source);
    }
  }
  return tensors;
}

nb::object run(const PythonKernel& self, const nb::dict& keywords, nb::handle out) {
  std::vector<Tensor> operands;
  const std::vector<const Tensor*> arguments = arguments_of(self, keywords, operands);
  std::vector<Tensor> held;
  std::vector<const Tensor*> outs;
  if (out && PyTuple_Check(out.ptr())) {
    held.reserve(nb::len(out));
    for (const nb::handle own : out) {
      outs.push_back(own.is_none() ? nullptr : &held.emplace_back(to_out(own)));
    }
  } else if (out) {
    outs.push_back(&held.emplace_back(to_out(out)));
  }
  return from_results(released([&] { return self.kernel.run(arguments, outs); }),
                      self.returns_tuple);
}

nb::handle out_of_call(const PythonKernel& self, const nb::dict& keywords) {
  const Keywords read = read_keywords(keywords, self.kernel.inputs());
  if (read.has_options) {
    throw Error(ErrorKind::Value, "a kernel's options are fixed; give them to compile");
  }
  return read.out;
}

nb::object call(const PythonKernel& self, const nb::tuple& positional, const nb::dict& keywords) {
  if (nb::len(positional) > 0) {
    throw Error(ErrorKind::Type, "a kernel takes its operands by name, as in kernel(x=x)");
  }
  return run(self, keywords, out_of_call(self, keywords));
}

std::string explain(const PythonKernel& self, nb::handle stage, const nb::kwargs& keywords) {
  out_of_call(self, keywords);
  std::vector<Tensor> operands;
  const std::vector<const Tensor*> arguments = arguments_of(self, keywords, operands);
  const Stage shown = parse_stage(view_of(stage));
  const Interruptible released;
  return self.kernel.explain(shown, arguments);
}

/// A program without options, which tells the operands among the keywords from the options.
struct Parsed {
  Parsed(nb::handle text, const nb::dict& keywords)
      : program(view_of(text)),
        names(names_of(keywords)),
        plain{cached_kernel(program, names)},
        read(read_keywords(keywords, plain.kernel.inputs())) {}

  std::string_view program;
  std::vector<std::string_view> names;
  PythonKernel plain;
  Keywords read;
};

nb::object compute_program(nb::handle text, const nb::dict& keywords) {
  const Parsed parsed(text, keywords);
  if (!parsed.read.has_options) {
    return run(parsed.plain, keywords, parsed.read.out);
  }
  return run(
      {cached_kernel(parsed.program, parsed.names, parsed.read.options), parsed.read.returns_tuple},
      keywords, parsed.read.out);
}

Operands operands_of(const Parsed& parsed, const nb::dict& keywords) {
  parsed.read.refuse_out();
  return operands_among(keywords, parsed.plain.kernel.inputs());
}

nb::object source_of(const std::string& name, nb::handle object, const Tensor& tensor) {
  return is_compressed_matrix(object)
             ? nb::borrow(object)
             : call_python("fibril._watch", "watch", name, object, Handle{tensor, false});
}

PythonKernel compile_program(nb::handle text, const nb::dict& keywords) {
  const Parsed parsed(text, keywords);
  const Operands operands = operands_of(parsed, keywords);
  std::vector<nb::object> sources;
  for (const std::string& input : parsed.plain.kernel.inputs()) {
    const bool may_change =
        operands.contains(input) && std::ranges::count(parsed.read.options.constant, input) == 0;
    sources.push_back(may_change ? source_of(input, keywords[input.c_str()], operands.at(input))
                                 : nb::none());
  }
  return {released([&] { return compile(parsed.program, operands, parsed.read.options); }),
          parsed.read.returns_tuple, std::move(sources)};
}

nb::object interpret_program(nb::handle text, const nb::dict& keywords) {
  const Parsed parsed(text, keywords);
  const Operands operands = operands_of(parsed, keywords);
  return from_results(
      released([&] { return interpret(parsed.program, operands, parsed.read.options); }),
      parsed.read.returns_tuple);
}

/// The program for einsum's subscripts, and its operands by name.
nb::tuple translate_einsum(nb::handle subscripts, const nb::list& objects) {
  std::vector<Shape> shapes;
  nb::dict operands;
  for (const nb::handle object : objects) {
    Handle handle = to_handle(object);
    shapes.push_back(handle.tensor.shape());
    operands[einsum_operand_name(shapes.size() - 1).c_str()] = std::move(handle);
  }
  return nb::make_tuple(einsum_program(view_of(subscripts), shapes), operands);
}

/// Calls `kFunction` with Python's own tuple and dict of a call's arguments, since nanobind refuses
/// over 1,024 keywords, and a whole network has more operands.
template <auto kFunction>
PyObject* with_any_keywords(PyObject* self, PyObject* positional, PyObject* keywords) noexcept {
  static const nb::handle function = nb::cpp_function(kFunction).release();
  const nb::dict given = keywords != nullptr ? nb::borrow<nb::dict>(keywords) : nb::dict();
  return PyObject_CallFunctionObjArgs(function.ptr(), self, positional, given.ptr(), nullptr);
}

template <auto kFunction>
auto on_program(nb::handle /*module*/, const nb::tuple& positional, const nb::dict& keywords) {
  if (positional.size() != 1) {
    throw Error(ErrorKind::Type, "give the program first, and then its operands by name");
  }
  return kFunction(positional[0], keywords);
}

template <auto kFunction>
void bind_on_program(nb::module_& module, const char* name, const char* help) {
  static const std::string text =
      name + std::string("(program, /, **operands_and_options)\n--\n\n") + help;
  // Python casts it back, as the flags say.
  const auto untyped = reinterpret_cast<void (*)()>(&with_any_keywords<on_program<kFunction>>);
  static std::array<PyMethodDef, 2> methods{
      {{name, reinterpret_cast<PyCFunction>(untyped), METH_VARARGS | METH_KEYWORDS, text.c_str()}}};
  if (PyModule_AddFunctions(module.ptr(), methods.data()) != 0) {
    throw nb::python_error();
  }
}

}  // namespace

void bind_kernel(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(&with_any_keywords<call>)}, {0, nullptr}}};
  nb::class_<PythonKernel>(
      module, "Kernel",
      "A compiled program. Make one with `compile`, and call it to run it.\n\n"
      "An omitted operand is the one given to `compile`; `out` takes the result.",
      nb::type_slots(slots.data()))
      .def("explain", &explain, "stage"_a = "plan", "operands"_a,
           "What a call does, as `plan` (in words), `loops`, `llvm` or `asm`.")
      .def_prop_ro(
          "inputs",
          [](const PythonKernel& self) { return nb::tuple(nb::cast(self.kernel.inputs())); })
      .def_prop_ro(
          "outputs",
          [](const PythonKernel& self) { return nb::tuple(nb::cast(self.kernel.outputs())); })
      .def_prop_ro(
          "compile_seconds", [](const PythonKernel& self) { return self.kernel.compile_seconds(); },
          "The time spent so far on planning and on making machine code.");
  bind_on_program<compute_program>(
      module, "compute",
      "Run a program on operands given by name.\n\n"
      "Options: format, dtype, extents, order, fuse, prune, outputs and out.");
  bind_on_program<compile_program>(
      module, "compile",
      "Check and plan a program, and return its `Kernel`.\n\n"
      "It takes the options of `compute` but `out`, and `constant`: the operands that never "
      "change,\n"
      "which are copied and may be repacked.");
  bind_on_program<interpret_program>(
      module, "interpret",
      "Evaluate a program with the reference interpreter: dense, slow, and the definition "
      "of right.");
  module.def("inputs_of", &inputs_of, "program"_a.none(), "keywords"_a);
  module.def("translate_einsum", &translate_einsum);
}

}  // namespace fibril::python
