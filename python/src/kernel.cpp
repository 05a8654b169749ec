// `Kernel`, `compile`, `compute`, `einsum` and `interpret`.

#include <algorithm>

#include "calls.hpp"

namespace fibril::python {
namespace {

struct PythonKernel {
  Kernel kernel;
  bool returns_tuple = false;
  /// By input, for an operand of `compile` that a tensor made once would not follow: a matrix of
  /// SciPy's, to view anew in every call, or a function that gives the operand as it is now.
  std::vector<nb::object> sources;
  nb::object program;
  nb::object keywords;  ///< of `compile`, but the constants, which the kernel has copied
};

bool is_function(nb::handle object) {
  static const nb::handle type =
      nb::object(nb::module_::import_("types").attr("FunctionType")).release();
  return object.type().is(type);
}

void add_operands(const PythonKernel& self, const nb::dict& keywords, Arguments& arguments,
                  bool are_run) {
  const std::vector<std::string>& inputs = self.kernel.inputs();
  for (const auto [name, value] : keywords) {
    if (const auto input = std::ranges::find(inputs, view_of(name)); input != inputs.end()) {
      arguments.set(input - inputs.begin(), to_operand(*input, value, are_run).tensor);
    }
  }
  for (std::size_t input = 0; input < self.sources.size(); ++input) {
    const nb::object& source = self.sources[input];
    if (arguments.pointers()[input] == nullptr && !source.is_none()) {
      arguments.set(
          input,
          to_operand(inputs[input], is_function(source) ? source() : source, are_run).tensor);
    }
  }
}

nb::object run(const PythonKernel& self, const Arguments& arguments, nb::handle out) {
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
  return from_results(released([&] { return self.kernel.run(arguments.pointers(), outs); }),
                      self.returns_tuple);
}

nb::object run(const PythonKernel& self, const nb::dict& keywords, nb::handle out) {
  Arguments arguments(self.kernel.inputs().size());
  add_operands(self, keywords, arguments, true);
  return run(self, arguments, out);
}

nb::handle out_of_call(const PythonKernel& self, const nb::dict& keywords) {
  const Keywords read = read_keywords(keywords, self.kernel.inputs());
  if (read.has_options) {
    throw Error(ErrorKind::Value, "a kernel's options are fixed; give them to compile");
  }
  return read.out;
}

/// nanobind would refuse over 1,024 keywords, and a whole network has more operands.
PyObject* call(PyObject* object, PyObject* positional, PyObject* given) noexcept {
  return guarded([&] {
    if (PyTuple_Size(positional) > 0) {
      throw Error(ErrorKind::Type, "a kernel takes its operands by name, as in kernel(x=x)");
    }
    const auto& self = nb::cast<const PythonKernel&>(nb::handle(object));
    const nb::dict keywords = given != nullptr ? nb::borrow<nb::dict>(given) : nb::dict();
    return run(self, keywords, out_of_call(self, keywords));
  });
}

std::string explain(const PythonKernel& self, nb::handle stage, const nb::kwargs& keywords) {
  out_of_call(self, keywords);
  Arguments arguments(self.kernel.inputs().size());
  add_operands(self, keywords, arguments, false);
  const Stage shown = parse_stage(view_of(stage));
  const Interruptible released;
  return self.kernel.explain(shown, arguments.pointers());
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

/// A call of `compute`, as Python hands it over.
struct Site {
  nb::handle text;
  nb::tuple names;
  PyObject* const* values;

  [[nodiscard]] nb::dict keywords() const {
    nb::dict all;
    for (std::size_t at = 0; at < names.size(); ++at) {
      all[names[at]] = nb::handle(values[at]);
    }
    return all;
  }
};

/// What a call without options came to. It serves the next with the same objects as its text and
/// names, which a loop has.
struct KnownSite {
  nb::object text;
  nb::tuple names;
  PythonKernel kernel;
  std::vector<std::size_t> inputs;  ///< by keyword; past the last for `out`

  /// A call that spells its keywords out has the same tuple each time, and one with `**` a new one.
  [[nodiscard]] bool serves(const Site& site) const {
    bool is_same = text.is(site.text) && site.names.size() == inputs.size();
    for (std::size_t at = 0; is_same && !names.is(site.names) && at < inputs.size(); ++at) {
      is_same = nb::handle(names[at]).is(site.names[at]);
    }
    return is_same;
  }
};

std::shared_ptr<const KnownSite> remember(const Site& site, const PythonKernel& kernel) {
  KnownSite known{nb::borrow(site.text), site.names, kernel};
  const std::vector<std::string>& inputs = kernel.kernel.inputs();
  for (const nb::handle name : site.names) {
    known.inputs.push_back(std::ranges::find(inputs, view_of(name)) - inputs.begin());
    if (known.inputs.back() == inputs.size() && view_of(name) != "out") {
      return nullptr;  // an option that is None this time
    }
  }
  return std::make_shared<const KnownSite>(std::move(known));
}

nb::object compute_program(const Site& site) {
  // The interpreter's lock guards them, and they outlive it.
  static auto& sites = *new std::array<std::shared_ptr<const KnownSite>, 61>;
  std::shared_ptr<const KnownSite>& place =
      sites[std::hash<void*>()(site.text.ptr()) % sites.size()];
  if (const std::shared_ptr<const KnownSite> known = place; known && known->serves(site)) {
    const std::vector<std::string>& inputs = known->kernel.kernel.inputs();
    Arguments arguments(inputs.size());
    nb::handle out;
    for (std::size_t at = 0; const std::size_t input : known->inputs) {
      const nb::handle value = site.values[at++];
      if (input < inputs.size()) {
        arguments.set(input, to_operand(inputs[input], value, true).tensor);
      } else if (!value.is_none()) {
        out = value;
      }
    }
    return run(known->kernel, arguments, out);
  }
  const nb::dict keywords = site.keywords();
  const Parsed parsed(site.text, keywords);
  if (!parsed.read.has_options) {
    place = remember(site, parsed.plain);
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

nb::object compile_program(const Site& site) {
  const nb::dict keywords = site.keywords();
  const Parsed parsed(site.text, keywords);
  const Operands operands = operands_of(parsed, keywords);
  std::vector<nb::object> sources;
  for (const std::string& input : parsed.plain.kernel.inputs()) {
    const bool may_change =
        operands.contains(input) && std::ranges::count(parsed.read.options.constant, input) == 0;
    sources.push_back(may_change ? source_of(input, keywords[input.c_str()], operands.at(input))
                                 : nb::none());
  }
  const auto kept = nb::steal<nb::dict>(PyDict_Copy(keywords.ptr()));
  for (const std::string& name : parsed.read.options.constant) {
    if (operands.contains(name) && !operands.at(name).is_weak()) {
      kept[name.c_str()] = nb::none();
    }
  }
  return nb::cast(
      PythonKernel{released([&] { return compile(parsed.program, operands, parsed.read.options); }),
                   parsed.read.returns_tuple, std::move(sources), nb::borrow(site.text), kept});
}

nb::tuple reduce_kernel(const PythonKernel& self) {
  const auto keywords = nb::steal<nb::dict>(PyDict_Copy(self.keywords.ptr()));
  for (std::size_t input = 0; input < self.kernel.inputs().size(); ++input) {
    const char* name = self.kernel.inputs()[input].c_str();
    if (const std::optional<Tensor>& own = self.kernel.operand(input);
        own && keywords[name].is_none()) {
      keywords[name] = Handle{*own, false};
    }
  }
  return nb::make_tuple(nb::module_::import_("fibril._pickling").attr("load_kernel"),
                        nb::make_tuple(self.program, keywords));
}

nb::object describe_program(const Site& site) {
  const nb::dict keywords = site.keywords();
  const Parsed parsed(site.text, keywords);
  nb::list results;
  for (const auto& [dtype, shape] :
       describe_results(parsed.program, operands_of(parsed, keywords), parsed.read.options)) {
    results.append(nb::make_tuple(name_of(dtype), shape));
  }
  return results;
}

nb::object interpret_program(const Site& site) {
  const nb::dict keywords = site.keywords();
  const Parsed parsed(site.text, keywords);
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

template <auto kFunction>
PyObject* on_program(PyObject* /*module*/, PyObject* const* values, Py_ssize_t positional,
                     PyObject* names) noexcept {
  return guarded([&] {
    if (positional != 1) {
      throw Error(ErrorKind::Type, "give the program first, and then its operands by name");
    }
    return kFunction(
        Site{values[0], names != nullptr ? nb::borrow<nb::tuple>(names) : nb::tuple(), values + 1});
  });
}

template <auto kFunction>
void bind_on_program(nb::module_& module, const char* name, const char* help) {
  static const std::string text =
      name + std::string("(program, /, **operands_and_options)\n--\n\n") + help;
  // Python casts it back, as the flags say.
  const auto untyped = reinterpret_cast<void (*)()>(&on_program<kFunction>);
  static std::array<PyMethodDef, 2> methods{{{name, reinterpret_cast<PyCFunction>(untyped),
                                              METH_FASTCALL | METH_KEYWORDS, text.c_str()}}};
  if (PyModule_AddFunctions(module.ptr(), methods.data()) != 0) {
    throw nb::python_error();
  }
}

}  // namespace

void bind_kernel(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(&call)}, {0, nullptr}}};
  nb::class_<PythonKernel>(
      module, "Kernel",
      "A compiled program. Make one with `compile`, and call it to run it.\n\n"
      "An omitted operand is the one given to `compile`; `out` takes the result.",
      nb::type_slots(slots.data()))
      .def("__reduce__", &reduce_kernel)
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
  bind_on_program<describe_program>(module, "describe_results",
                                    "The type and the shape of each result.");
  module.def("inputs_of", &inputs_of, "program"_a.none(), "keywords"_a);
  module.def("translate_einsum", &translate_einsum);
}

}  // namespace fibril::python
